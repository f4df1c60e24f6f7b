<?xml version="1.0"?>
<!-- Without these rules the Fair scheduler names a queue after the user, and refuses root. -->
<allocations>
  <queue name="default"/>
  <queue name="batch"/>
  <queuePlacementPolicy>
    <rule name="specified" create="false"/>
    <rule name="default"/>
  </queuePlacementPolicy>
</allocations>
