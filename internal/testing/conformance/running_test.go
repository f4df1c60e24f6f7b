package conformance

var runningContainerScenarios []scenario
