package ingest

import (
	"context"
	"net/http"
	"time"

	"google.golang.org/protobuf/proto"

	"keyprint/schemas"
	"keyprint/shared/auth"
	"keyprint/shared/bus"
	"keyprint/shared/session"
	"keyprint/shared/store"
)

func decode(stored *schemas.StoredState) (*schemas.DeciderState, error) {
	state := &schemas.DeciderState{}
	return state, proto.Unmarshal(stored.GetState(), state)
}

// await polls the decider's state of a user, which is empty if there is none, until done accepts it.
func (s *Server) await(ctx context.Context, user string, done func(*schemas.DeciderState) bool) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	shard, err := s.states.Open(ctx, store.Decider, bus.PartitionOf(user, s.partitions))
	if err != nil {
		return err
	}
	for pause := time.Millisecond; ; pause += pause / 4 {
		stored, err := shard.Load(ctx, []string{s.states.Key(user)}, false)
		if err != nil {
			return err
		}
		if state, err := decode(stored[0]); err != nil || done(state) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Server) load(ctx context.Context, user string) (loaded *schemas.DeciderState, err error) {
	err = s.await(ctx, user, func(state *schemas.DeciderState) bool {
		loaded = state
		return true
	})
	return loaded, err
}

// findOwner returns the state of the user who used the session last.
func (s *Server) findOwner(ctx context.Context, id string) (owner *schemas.DeciderState, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	candidates, err := s.states.Find(ctx, store.Decider, s.states.Key(session.Alias(id)))
	for _, stored := range candidates {
		state, err := decode(stored)
		if err != nil {
			return nil, err
		}
		if session.Find(state, id).GetUsedAtMs() >= session.Find(owner, id).GetUsedAtMs() {
			owner = state
		}
	}
	return owner, err
}

func (s *Server) getSession(w http.ResponseWriter, r *http.Request, _ *auth.Claims) (err error) {
	id := r.PathValue("id")
	var owner *schemas.DeciderState
	if user := r.URL.Query().Get("user"); user != "" {
		owner, err = s.load(r.Context(), user)
	} else {
		owner, err = s.findOwner(r.Context(), id)
	}
	if err != nil {
		return err
	}
	found := session.Find(owner, id)
	if found == nil {
		return refuse(http.StatusNotFound, "there is no such session")
	}
	return reply(w, http.StatusOK, session.StatusAt(owner, found, time.Now().UnixMilli()))
}

type userStatus struct {
	User       string      `json:"user"`
	State      string      `json:"state"`
	Enrolments []enrolment `json:"enrolments"`
}

type enrolment struct {
	Device  string `json:"device"`
	Phrase  string `json:"phrase,omitempty"`
	Keys    uint32 `json:"keys,omitempty"`
	Samples uint32 `json:"samples,omitempty"`
	Ready   bool   `json:"ready"`
}

func (s *Server) getUser(w http.ResponseWriter, r *http.Request, _ *auth.Claims) error {
	state, err := s.load(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	status := userStatus{User: state.User, State: "learning"}
	for _, part := range state.Profile.GetParts() {
		shown := enrolment{Device: part.Device.Name(), Phrase: part.Phrase, Keys: part.Enrolled, Ready: part.Ready}
		if part.Phrase != "" {
			shown.Keys, shown.Samples = 0, part.Enrolled
		}
		if status.Enrolments = append(status.Enrolments, shown); part.Ready {
			status.State = "ready"
		}
	}
	if status.Enrolments == nil {
		return refuse(http.StatusNotFound, "the user has no profile")
	}
	return reply(w, http.StatusOK, status)
}

func (s *Server) deleteUser(w http.ResponseWriter, r *http.Request, _ *auth.Claims) error {
	user, now := r.PathValue("id"), time.Now()
	if err := schemas.CheckName("the user", user); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	s.typists.forget(user)
	erasure := &schemas.KeystrokesRecord{Event: &schemas.KeystrokesRecord_Erasure{Erasure: &schemas.Erasure{}}}
	if err := s.publish(r.Context(), user, now, erasure); err != nil {
		return err
	}
	// The erasure is certain now. Waiting only lets the caller's next request see it.
	err := s.await(r.Context(), user, func(state *schemas.DeciderState) bool { return state.ErasedAtMs >= now.UnixMilli() })
	return reply(w, http.StatusAccepted, map[string]bool{"applied": err == nil})
}
