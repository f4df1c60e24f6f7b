package amtest

var runningContainerFaults []fault
