<?xml version="1.0"?>
<!-- The queues of the real cluster, and of our server where a test runs on both. -->
<configuration>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>default,other,plan</value></property>
  <property><name>yarn.scheduler.capacity.root.default.capacity</name><value>70</value></property>
  <property><name>yarn.scheduler.capacity.root.default.user-limit-factor</name><value>2</value></property>
  <property><name>yarn.scheduler.capacity.root.other.capacity</name><value>10</value></property>
  <property><name>yarn.scheduler.capacity.root.plan.capacity</name><value>20</value></property>
  <property><name>yarn.scheduler.capacity.maximum-am-resource-percent</name><value>1</value></property>
  <property><name>yarn.scheduler.capacity.node-locality-delay</name><value>-1</value></property>
  <property><name>yarn.scheduler.capacity.root.plan.reservable</name><value>true</value></property>
</configuration>
