// Package ingest is the HTTP API: it takes typing onto the bus, and answers from the decider's state.
package ingest

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"keyprint/schemas"
	"keyprint/shared/auth"
	"keyprint/shared/bus"
	"keyprint/shared/keystroke"
	"keyprint/shared/store"
)

// How long a request may wait before it is answered with 503.
const (
	publishTimeout = 5 * time.Second
	readTimeout    = 2 * time.Second
)

// Server serves the API.
type Server struct {
	publisher  message.Publisher
	partitions int
	states     store.Store
	authority  *auth.Authority
	alphabet   keystroke.Alphabet
	typists    typists
	// judging holds the users who are waiting for a phrase's verdict.
	judging sync.Map
}

// New makes a server. Key identities go no further unless the alphabet is keystroke.Identities.
func New(topics bus.Bus, states store.Store, authority *auth.Authority, alphabet keystroke.Alphabet) *Server {
	return &Server{
		publisher: bus.NewPubSub(topics, ""), partitions: topics.Partitions(), states: states, authority: authority,
		alphabet: alphabet, typists: typists{byUser: map[string]*typist{}},
	}
}

// Handler routes the API.
func (s *Server) Handler() http.Handler {
	const typist auth.Role = ""
	routes := Health(s.states)
	routes.Handle("/v1/keystrokes", forPages(methods{http.MethodPost: s.guard(s.postKeystrokes, typist)}))
	routes.Handle("/v1/phrases/{name}", methods{http.MethodPost: s.guard(s.postPhrase, typist)})
	routes.Handle("/v1/sessions/{id}", methods{http.MethodGet: s.guard(s.getSession, auth.Analyst, auth.Admin)})
	routes.Handle("/v1/users/{id}", methods{
		http.MethodGet:    s.guard(s.getUser, auth.Analyst, auth.Admin),
		http.MethodDelete: s.guard(s.deleteUser, auth.Admin),
	})
	return routes
}

// Health routes what every process answers: whether it lives, and whether it reaches its state.
func Health(states store.Store) *http.ServeMux {
	routes := http.NewServeMux()
	healthy := func(w http.ResponseWriter, _ *http.Request) error {
		return reply(w, http.StatusOK, map[string]string{"status": "ok"})
	}
	routes.Handle("/healthz", methods{http.MethodGet: healthy})
	routes.Handle("/readyz", methods{http.MethodGet: func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
		defer cancel()
		if err := states.Check(ctx); err != nil {
			return err
		}
		return healthy(w, r)
	}})
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		writeProblem(w, refuse(http.StatusNotFound, "there is no such route"))
	})
	return routes
}

func (s *Server) guard(next func(http.ResponseWriter, *http.Request, *auth.Claims) error, allowed ...auth.Role) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		claims, err := (*auth.Claims)(nil), errors.New("send Authorization: Bearer and a token")
		if strings.EqualFold(scheme, "Bearer") {
			claims, err = s.authority.Verify(strings.TrimSpace(token), time.Now())
		}
		if err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return refuse(http.StatusUnauthorized, "%v", err)
		}
		if !slices.Contains(allowed, claims.Role) {
			return refuse(http.StatusForbidden, "the token's role does not allow this")
		}
		return next(w, r, claims)
	}
}

// forPages lets any origin call: the token is the credential, and no cookie is read.
func forPages(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Origin") != "" {
			w.Header().Set("Access-Control-Allow-Origin", "*")
			w.Header().Set("Access-Control-Expose-Headers", "Retry-After")
		}
		if r.Method != http.MethodOptions {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type")
		w.Header().Set("Access-Control-Max-Age", "7200")
		w.WriteHeader(http.StatusNoContent)
	})
}

// publish stamps a record with the time that the stages will take for now.
func (s *Server) publish(ctx context.Context, user string, now time.Time, record *schemas.KeystrokesRecord) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	return s.publisher.Publish(bus.Keystrokes, newMessage(ctx, user, now, record))
}

func newMessage(ctx context.Context, user string, now time.Time, record *schemas.KeystrokesRecord) *message.Message {
	record.Envelope = &schemas.Envelope{Version: schemas.Version, User: user, TimeMs: now.UnixMilli()}
	made := message.NewMessageWithContext(ctx, "", schemas.Encode(record))
	made.Metadata.Set(bus.KeyMetadata, user)
	return made
}
