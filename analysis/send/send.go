// Package send plays recorded typing into a running ingest, as a host application and its pages would.
package send

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"keyprint/analysis/datasets"
	"keyprint/shared/auth"
	"keyprint/shared/bus"
)

// Client signs its own tokens, so it needs the server's key.
type Client struct {
	URL       string
	Authority *auth.Authority
	// BatchKeys is the most keys that a request carries, and Pause the time between requests.
	BatchKeys int
	Pause     time.Duration
}

// Key is a key as the API takes it.
type Key struct {
	Press   float64 `json:"press"`
	Release float64 `json:"release"`
	Key     string  `json:"key"`
}

// Body is the request that carries some typing.
func Body(request datasets.Request) map[string]any {
	keys := make([]Key, len(request.Keys))
	for i, key := range request.Keys {
		keys[i] = Key{key.Press, key.Release, key.Class.String()}
	}
	body := map[string]any{"keys": keys, "device": request.Keys[0].Device.Name()}
	if request.Attempt != nil {
		body["attempt"] = request.Attempt.ID
	} else {
		body["stream"], body["seq"] = "page-"+strconv.Itoa(request.Page), request.Seq
	}
	return body
}

// Session sends a session's requests in order, each until it is accepted.
func (c *Client) Session(ctx context.Context, session *datasets.Session) (err error) {
	token, vouched := "", false
	for _, request := range session.Requests(c.BatchKeys) {
		if token == "" || vouched != request.Keys[0].Vouched {
			vouched = request.Keys[0].Vouched
			if token, err = c.Authority.Sign(auth.Typist(session.User, session.ID, vouched), time.Now(), time.Hour); err != nil {
				return err
			}
		}
		path := "/v1/keystrokes"
		if request.Attempt != nil {
			path = "/v1/phrases/" + url.PathEscape(request.Attempt.Phrase)
		}
		if status, answer, err := c.Insist(ctx, http.MethodPost, path, token, Body(request)); err != nil {
			return err
		} else if status >= http.StatusBadRequest {
			return fmt.Errorf("%s answered %d: %s", path, status, answer)
		}
		time.Sleep(c.Pause)
	}
	return nil
}

// Insist makes a request again for as long as it goes unanswered or is answered 429 or 503.
func (c *Client) Insist(ctx context.Context, method, path, token string, body any) (status int, answer []byte, err error) {
	bus.Retry(ctx, slog.With("path", path), func() error {
		if status, answer, err = c.Do(ctx, method, path, token, body); status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
			err = fmt.Errorf("the answer was %d", status)
		}
		return err
	})
	return status, answer, err
}

// Do makes one request. A body of bytes goes as it is, and any other as JSON.
func (c *Client) Do(ctx context.Context, method, path, token string, body any) (status int, answer []byte, err error) {
	content, isBytes := body.([]byte)
	if !isBytes && body != nil {
		if content, err = json.Marshal(body); err != nil {
			return 0, nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(content))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}
