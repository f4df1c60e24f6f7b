// Package compatibility holds the tests of Bobbin's two promises to the users of
// a release. It has no code of its own.
//
// The first promise is that programs keep working. A release's surface is all
// that a program can depend on: the exported Go API, the commands and their
// flags, the spec's keys, and the routes with their JSON. The file
// testdata/release/surface.txt lists the last release's surface, one fact a
// line. A fact that is no longer true needs an upgrade step in CHANGELOG.md.
//
// The second promise is that stored files still open. Each folder in
// testdata/release holds files that a release really wrote, and the tests give
// them to today's binary.
//
// The tests use the built program and the public packages wherever they can, so
// moving internal code does not disturb them. See docs/development.md for how to
// answer a failure, and how to record a new release.
package compatibility
