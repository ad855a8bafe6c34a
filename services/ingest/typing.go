package ingest

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/segmentio/encoding/json"

	"keyprint/schemas"
	"keyprint/shared/auth"
	"keyprint/shared/keystroke"
)

const (
	maxBodyBytes = 256 << 10
	// maxBrackets bounds nesting, which the decoder does not. It is three times as fast as the standard one.
	maxBrackets = 4 * schemas.MaxBatchKeys
)

// typingRequest is the body of both routes that take typing.
type typingRequest struct {
	Device string `json:"device"`
	Keys   []struct {
		Press   *float64 `json:"press"`
		Release *float64 `json:"release"`
		Key     string   `json:"key"`
	} `json:"keys"`

	Stream string  `json:"stream"`
	Seq    *uint64 `json:"seq"`

	Attempt   string `json:"attempt"`
	Corrected bool   `json:"corrected"`
}

type typing struct {
	typingRequest
	keys   []keystroke.Key
	source *schemas.Source
	now    time.Time
}

func readTyping(w http.ResponseWriter, r *http.Request, claims *auth.Claims, maxKeys int) (*typing, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), maxBodyBytes)+bytes.MinRead))
	_, err := buffer.ReadFrom(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	body := buffer.Bytes()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body is over %d bytes", maxBodyBytes)
	}
	if bytes.Count(body, []byte("{"))+bytes.Count(body, []byte("[")) > maxBrackets {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body holds far more than the %d keys allowed", maxKeys)
	}
	read := &typing{now: time.Now()}
	if err = cmp.Or(err, json.Unmarshal(body, &read.typingRequest)); err != nil {
		if wrong, named := errors.AsType[*json.UnmarshalTypeError](err); named {
			return nil, refuse(http.StatusBadRequest, "%s has the wrong type or is out of range", cmp.Or(wrong.Field, "the body"))
		}
		return nil, refuse(http.StatusBadRequest, "the body is not JSON, or holds a number out of range")
	}
	device, err := schemas.ParseDevice(read.Device)
	switch {
	case err != nil:
		return nil, refuse(http.StatusBadRequest, "%v", err)
	case read.Keys == nil:
		return nil, refuse(http.StatusBadRequest, "keys is missing")
	case len(read.Keys) > maxKeys:
		return nil, refuse(http.StatusRequestEntityTooLarge, "%d keys are more than the %d allowed", len(read.Keys), maxKeys)
	}
	read.source, read.keys = claims.Source(device, read.now), make([]keystroke.Key, len(read.Keys))
	for i, key := range read.Keys {
		if key.Press == nil || key.Release == nil {
			return nil, refuse(http.StatusBadRequest, "keys[%d] needs press and release", i)
		}
		read.keys[i] = keystroke.Key{Identity: keystroke.Named(key.Key), Press: *key.Press, Release: *key.Release}
	}
	keystroke.SortByPress(read.keys)
	return read, nil
}

// accept publishes typing, unless the user has sent more than a person can type.
func (s *Server) accept(w http.ResponseWriter, r *http.Request, user string, read *typing, record *schemas.KeystrokesRecord) error {
	if wait := s.typists.admit(user, len(read.keys), read.now); wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		return refuse(http.StatusTooManyRequests, "a user may send %d keys at once, and then %d a second", burstKeys, keysPerSecond)
	}
	record.Source = read.source
	return s.publish(r.Context(), user, read.now, record)
}

func (s *Server) postKeystrokes(w http.ResponseWriter, r *http.Request, claims *auth.Claims) error {
	read, err := readTyping(w, r, claims, schemas.MaxBatchKeys)
	if err != nil {
		return err
	}
	if read.Seq == nil {
		return refuse(http.StatusBadRequest, "seq is missing")
	}
	batch := keystroke.NewBatch(read.Stream, *read.Seq, read.keys, s.alphabet)
	if err := keystroke.CheckBatch(batch); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	if err := s.accept(w, r, claims.Subject, read, &schemas.KeystrokesRecord{Event: &schemas.KeystrokesRecord_Batch{Batch: batch}}); err != nil {
		return err
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}
