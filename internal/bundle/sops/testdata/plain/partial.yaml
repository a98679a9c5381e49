password: hunter2-partial
open_unencrypted: visible
