package schemas

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// MaxNameBytes bounds the name of a user, session, stream or phrase.
const MaxNameBytes = 256

// CheckName reports why name cannot stand in a record; what says what it names.
func CheckName(what, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("%s is empty", what)
	case len(name) > MaxNameBytes:
		return fmt.Errorf("%s is over %d bytes long", what, MaxNameBytes)
	case !utf8.ValidString(name):
		return fmt.Errorf("%s is not UTF-8", what)
	}
	return nil
}

// ParseDevice reads a kind of device as files and requests write it. Empty is a keyboard.
func ParseDevice(name string) (Device, error) {
	switch name {
	case "", "keyboard":
		return Device_KEYBOARD, nil
	case "touch":
		return Device_TOUCH, nil
	}
	return 0, fmt.Errorf("device is %.40q; write keyboard or touch", name)
}

// Name is the kind of device as ParseDevice reads it.
func (d Device) Name() string { return strings.ToLower(d.String()) }

// Name is the state as the API and alerts write it.
func (r Risk) Name() string { return strings.ToLower(r.String()) }

// Name is the outcome as the API and alerts write it.
func (o Score_Outcome) Name() string { return strings.ToLower(o.String()) }

// Name is the kind of action as the API and the audit trail write it.
func (k Action_Kind) Name() string { return strings.ToLower(k.String()) }

// Name is the kind of finding as the API and alerts write it.
func (k Finding_Kind) Name() string { return strings.ToLower(k.String()) }
