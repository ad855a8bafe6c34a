package ingest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// problem is an RFC 9457 problem document.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func (p *problem) Error() string { return p.Detail }

func refuse(status int, format string, arguments ...any) *problem {
	return &problem{"about:blank", http.StatusText(status), status, fmt.Sprintf(format, arguments...)}
}

// A handler's error is a problem to be shown, or else an outage.
type handler func(http.ResponseWriter, *http.Request) error

// methods is a route. It stands in for ServeMux's own matching, whose 405 is not a problem document.
type methods map[string]handler

var outageLog = rate.Sometimes{Interval: time.Second}

func (m methods) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	serve := m[r.Method]
	if r.Method == http.MethodHead {
		serve = m[http.MethodGet]
	}
	if serve == nil {
		allowed := strings.Join(slices.Sorted(maps.Keys(m)), ", ")
		w.Header().Set("Allow", allowed)
		writeProblem(w, refuse(http.StatusMethodNotAllowed, "this route takes %s", allowed))
		return
	}
	err := serve(w, r)
	if err == nil {
		return
	}
	refusal, isRefusal := errors.AsType[*problem](err)
	if !isRefusal {
		if !errors.Is(err, context.Canceled) {
			outageLog.Do(func() { slog.Warn("answering 503", "route", r.Pattern, "error", err) })
		}
		w.Header().Set("Retry-After", "1")
		refusal = refuse(http.StatusServiceUnavailable, "storage is unavailable or catching up; send the same request again")
	}
	writeProblem(w, refusal)
}

func writeProblem(w http.ResponseWriter, p *problem) {
	write(w, "application/problem+json", p.Status, p)
}

func reply(w http.ResponseWriter, status int, body any) error {
	write(w, "application/json", status, body)
	return nil
}

func write(w http.ResponseWriter, contentType string, status int, body any) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has gone.
}
