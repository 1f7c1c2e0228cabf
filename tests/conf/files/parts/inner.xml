<property><name>inner</name><value>found</value></property>
