<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <property><name>before-include</name><value>outer</value></property>
  <property><name>after-include</name><value>outer</value></property>
  <!-- Relative to the first file, not to this one. -->
  <xi:include href="parts/inner.xml"/>
</configuration>
