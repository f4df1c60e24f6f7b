<?xml version="1.0"?>
<!-- Hadoop's default policy, no root, and limits on parents. -->
<allocations>
  <queue name="eng">
    <weight>3</weight>
    <queue name="batch"><schedulingPolicy>fifo</schedulingPolicy></queue>
    <pool name="web"><weight>2.0f</weight></pool>
    <queue name="spare">
      <weight>0</weight>
      <minResources>512 mb 0 vcores</minResources>
    </queue>
  </queue>
  <queue name="science">
    <weight>5</weight>
    <maxResources>100 vcores,3072.7MB</maxResources>
    <queue name="a"/>
    <queue name="b"><maxResources>50% cpu, 6.25% memory</maxResources></queue>
  </queue>
  <queue name="ops">
    <weight>0.1</weight>
    <minResources>memory-mb=4096</minResources>
    <queue name="deep">
      <queue name="a"><minResources>25%</minResources></queue>
      <queue name="b"><weight>3</weight></queue>
    </queue>
  </queue>
  <queue name="default"/>
</allocations>
