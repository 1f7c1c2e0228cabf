<?xml version="1.0"?>
<?xml-stylesheet type="text/xsl" href="configuration.xsl"?>
<!DOCTYPE configuration [
  <!ENTITY prefix "entity.">
  <!ENTITY nested "&prefix;value">
]>
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <property><name>repeated</name><value>first</value></property>
  <property><name>repeated</name><value>second</value></property>
  <property><name>fixed</name><value>first</value><final>true</final></property>
  <property><name>fixed</name><value>second</value></property>
  <property><name>almost-fixed</name><value>first</value><final> true </final></property>
  <property><name>almost-fixed</name><value>second</value></property>
  <property><name>fixed-unset</name><final>true</final></property>
  <property><name>fixed-unset</name><value>late</value></property>
  <property><name>emptied</name><value>kept</value></property>
  <property><name>emptied</name><value></value></property>
  <property><name>empty</name><value/></property>
  <property><name>misspelt</name><vaule>1</vaule></property>
  <property><value>nameless</value></property>
  <property><name>lost</name><value>1</value><name>last-pair</name><value>2</value></property>
  <property><name>space</name><value> </value></property>
  <property><value> padded </value><name>
    padded
  </name><description>In any order.</description></property>
  <property name="attributes" value="short" final="true"/>
  <property name="attributes" value="long"/>
  <property name="empty-attribute" value=""/>
  <property><name>pieces</name><value>a<!-- b -->c<![CDATA[<d>]]>&amp;&#101;</value></property>
  <property><name>&prefix;key</name><value>&nested;</value></property>
  <group><configuration><property><name>deep</name><value>found</value></property></configuration></group>

  <property><name>before-include</name><value>top</value></property>
  <xi:include href="parts/outer.xml">
    <xi:fallback><property><name>needless-fallback</name><value>1</value></property></xi:fallback>
  </xi:include>
  <property><name>after-include</name><value>top</value></property>
  <xi:include href="parts/missing.xml">
    <xi:fallback><property><name>fallback</name><value>used</value></property></xi:fallback>
  </xi:include>
  <xi:include href="parts/missing.xml"><xi:fallback/></xi:include>

  <property name="v.plain" value="${repeated}/${v.later}"/>
  <property name="v.later" value="${fixed}"/>
  <property name="v.name" value="later"/>
  <property name="v.inner" value="${v.${v.name}}"/>
  <property name="v.unset" value="${fixed} ${nothing} ${fixed}"/>
  <property name="v.self" value="${fixed} ${v.self}"/>
  <property name="v.malformed" value="${} ${a b} $fixed ${fixed} ${"/>
  <property name="v.environment" value="${env.FULL} ${env.BLANK-a} ${env.BLANK:-b} ${env.UNSET-c} ${env.FULL:-d}"/>
  <property name="v.no-environment" value="${env.UNSET}"/>
  <property name="v.default" value="${yarn.scheduler.maximum-allocation-mb}"/>
</configuration>
