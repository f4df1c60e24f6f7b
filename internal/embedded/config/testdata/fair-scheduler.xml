<?xml version="1.0"?>
<!--
  A site's file, with every element that is honoured. site.yaml says the same.
-->
<allocations>
  <queue name="root">
    <schedulingPolicy>drf</schedulingPolicy>
    <maxResources>100%</maxResources>
    <queue name="eng">
      <weight>3.0</weight>
      <minResources>4096 mb,2vcores</minResources>
      <maxResources>75% memory, 50% cpu</maxResources>
      <maxRunningApps>10</maxRunningApps>
      <minSharePreemptionTimeout>5</minSharePreemptionTimeout>
      <queue name="batch">
        <schedulingMode>FIFO</schedulingMode>
        <maxContainerAllocation>vcores=2, memory-mb=2048</maxContainerAllocation>
        <maxAMShare>-1.0f</maxAMShare>
      </queue>
      <pool name=" café ">
        <weight>0</weight>
        <minResources>memory-mb=1024, yarn.io/gpu=1</minResources>
        <fairSharePreemptionTimeout>10</fairSharePreemptionTimeout>
        <fairSharePreemptionThreshold>0.8</fairSharePreemptionThreshold>
        <allowPreemptionFrom>false</allowPreemptionFrom>
      </pool>
    </queue>
    <queue name="users" type="parent">
      <maxChildResources>2 vcores, 2048 MB</maxChildResources>
    </queue>
  </queue>
  <queueMaxResourcesDefault>memory-mb=8192</queueMaxResourcesDefault>
  <queueMaxAppsDefault>50</queueMaxAppsDefault>
  <queueMaxAMShareDefault>0.25</queueMaxAMShareDefault>
  <defaultQueueSchedulingPolicy>fair</defaultQueueSchedulingPolicy>
  <defaultMinSharePreemptionTimeout>60</defaultMinSharePreemptionTimeout>
  <defaultFairSharePreemptionTimeout>120</defaultFairSharePreemptionTimeout>
  <defaultFairSharePreemptionThreshold>0.6</defaultFairSharePreemptionThreshold>
  <queuePlacementPolicy>
    <rule name="specified"/>
    <rule name="default"/>
  </queuePlacementPolicy>
</allocations>
