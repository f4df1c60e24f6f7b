// Package pages tests the status pages of a master and of the embedded cluster. They are tested
// together because they share a layout and must keep the same rules. With the build tag "browser",
// the tests also open them in Chromium, both over made-up states and from the built program. With
// the tag "yarn", they do that behind Hadoop's web proxy.
package pages
