<?xml version="1.0"?>
<!-- Dominant shares, an explicit root, defaults, and a named resource. -->
<allocations>
  <queue name="root">
    <maxResources>100%</maxResources>
    <queue name="default"><maxResources>100%</maxResources></queue>
    <queue name="gpu">
      <weight>2</weight>
      <maxResources>vcores=50%, yarn.io/gpu=50%</maxResources>
      <maxRunningApps>9</maxRunningApps>
      <queue name="train"><minResources>memory-mb=5120, vcores=40, yarn.io/gpu=1</minResources></queue>
      <queue name="infer"><allowPreemptionFrom>false</allowPreemptionFrom></queue>
    </queue>
    <queue name="raised">
      <minResources>2048 mb, 16 vcores</minResources>
      <maxResources>vcores=8, memory-mb=1024</maxResources>
    </queue>
    <queue name="plain"/>
    <queue name="plain"><weight>1.5</weight></queue>
  </queue>
  <defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>
  <queueMaxResourcesDefault>8192 mb, 64 vcores</queueMaxResourcesDefault>
  <queueMaxAppsDefault>20</queueMaxAppsDefault>
</allocations>
