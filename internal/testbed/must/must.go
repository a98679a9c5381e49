// Package must ends a test at an error in its set-up.
package must

import "testing"

// OK fails the test at once if err is not nil.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Get returns value, and panics if err is not nil. It takes no test, so that it can wrap a call: must.Get(os.ReadFile(name)).
func Get[T any](value T, err error) T {
	Do(err)
	return value
}

// Do panics if err is not nil. It is for code that has no test at hand, such as TestMain.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}
