package amtest

var schedulingFaults []fault
