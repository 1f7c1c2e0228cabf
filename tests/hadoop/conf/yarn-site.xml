<?xml version="1.0"?>
<configuration>
  <property><name>yarn.cluster.max-application-priority</name><value>10</value></property>
  <property><name>yarn.scheduler.maximum-allocation-mb</name><value>4096</value></property>
  <property><name>yarn.resourcemanager.nodemanagers.heartbeat-interval-ms</name><value>100</value></property>
  <property><name>yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms</name><value>500</value></property>
  <property><name>yarn.resourcemanager.reservation-system.enable</name><value>true</value></property>
  <property><name>yarn.resourcemanager.opportunistic-container-allocation.enabled</name><value>true</value></property>
  <property><name>yarn.nodemanager.opportunistic-containers-max-queue-length</name><value>10</value></property>
  <property><name>yarn.resourcemanager.placement-constraints.handler</name><value>placement-processor</value></property>
</configuration>
