package conformance

var schedulingScenarios []scenario
