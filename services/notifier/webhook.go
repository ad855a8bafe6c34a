package notifier

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"keyprint/shared/finding"
)

// webhook signs as the Standard Webhooks specification says, so its libraries can verify.
type webhook struct{ signer *standardwebhooks.Webhook }

func newWebhook(secret string) (webhook, error) {
	const leastBytes = 24
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(secret), "whsec_"))
	if err != nil || len(key) < leastBytes {
		return webhook{}, errors.New("--webhook-secret must be 24 bytes or more in base64, as from: openssl rand -base64 32")
	}
	signer, err := standardwebhooks.NewWebhookRaw(key)
	return webhook{signer}, err
}

func (w webhook) request(ctx context.Context, url string, alert *finding.Alert, content []byte) (*http.Request, error) {
	now := time.Now()
	signature, err := w.signer.Sign(alert.Metadata.UID, now, content)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	for name, value := range alert.CloudEvent() {
		request.Header.Set(strings.Replace(name, "ce_", "ce-", 1), value)
	}
	request.Header.Set(standardwebhooks.HeaderWebhookID, alert.Metadata.UID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}
