// Package schemas holds the definition of everything that crosses a process boundary or is stored.
package schemas

import _ "embed"

// KeyClasses maps key identities to the coarse classes that stand in for them.
//
//go:embed key-classes.json
var KeyClasses []byte
