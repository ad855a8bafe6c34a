// Package datasets reads recorded typing: Keyprint's keystroke file and the public corpora.
package datasets

import (
	"errors"
	"strings"

	"keyprint/schemas"
	"keyprint/shared/keystroke"
)

// Key is a recorded key with the circumstances that a token and a request would give it.
type Key struct {
	keystroke.Key
	Vouched bool
	Device  schemas.Device
}

// Session is one user's keys on one clock, in the order pressed.
type Session struct {
	User, ID string
	Keys     []Key
	// byTime marks formats whose sessions are ordered by their times, not by their rows.
	byTime bool
}

// Person is one user's sessions in the order that they happened.
type Person struct {
	User     string
	Sessions []*Session
}

// Corpus is everything read from some paths.
type Corpus struct {
	// Sessions are in order of first appearance.
	Sessions []*Session
	// Skipped counts rows that hold no usable key, such as a release without its press.
	Skipped int
}

// Read reads files, folders and archives; "-" is standard input.
func Read(paths ...string) (*Corpus, error) {
	collected := collector{byName: map[[2]string]*Session{}}
	if err := Tables(paths, collected.readTable); err != nil {
		return nil, err
	}
	if len(collected.Sessions) == 0 {
		return nil, errors.New(strings.Join(paths, ", ") + ": no keystrokes found")
	}
	return collected.finish()
}

// People groups the sessions by user, in order of first appearance.
func (c *Corpus) People() []Person {
	var people []Person
	position := map[string]int{}
	for _, session := range c.Sessions {
		if _, seen := position[session.User]; !seen {
			position[session.User] = len(people)
			people = append(people, Person{User: session.User})
		}
		person := &people[position[session.User]]
		person.Sessions = append(person.Sessions, session)
	}
	return people
}

// Bare returns keys without their circumstances.
func Bare(keys []Key) []keystroke.Key {
	bare := make([]keystroke.Key, len(keys))
	for i, key := range keys {
		bare[i] = key.Key
	}
	return bare
}
