// Package e2e holds the tests that run all of Fleet together, and those of the repository as a whole. What they run on
// is in internal/testbed.
package e2e
