# A comment at the top.
text: hunter2-types
word: "no"
digits: "0123"
empty: ""
nothing: null
integer: 9007199254740993
negative: -7
fraction: 1.5
flag: true
lines: |
  first line
  second: ünïcödé
list:
  # A comment in a list.
  - one
  - 2
  - nested: {deep: [x, false]}
none: []
open_unencrypted:
  text: visible
  fraction: 2.50
  flag: false
  nothing: null
