package e2e

import (
	"compress/gzip"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"keyprint/analysis/datasets"
	"keyprint/analysis/simulate"
	"keyprint/shared/backend/embedded"
)

// Each file was left by a killed `serve --demo` of the first release to write that format, and so
// holds simulated typing. Add one with each new format; never make one anew.
func TestEveryReleasedFormatStillOpens(t *testing.T) {
	paths, err := filepath.Glob("testdata/format-*.db.gz")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		data := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(data, embedded.FileName), unzip(t, path), 0o600))
		server := start(t, data, "serve")
		_, profile := server.ask(http.MethodGet, "/v1/users/simulated-1", server.admin, nil)
		assert.Contains(t, profile, `"state":"ready"`)
		for id, typist := range map[string]int{"low": 1, "high": 0} {
			assert.Equal(t, id, server.play(&datasets.Session{User: "simulated-1", ID: id, Keys: simulate.NewTypist(typist).Type(500, false)}).State)
		}
		server.ask(http.MethodDelete, "/v1/users/simulated-1", server.admin, nil)
		eventually(t, "the stored finding to close", func() bool {
			for _, alert := range timeless(t, server.stdout.String(), "") {
				if seen := alert.Evidences[0]; seen.Actor.Session.UID != "high" && len(seen.Data.History) == 3 {
					return true
				}
			}
			return false
		})
	}
}

func unzip(t *testing.T, path string) []byte {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	zipped, err := gzip.NewReader(file)
	require.NoError(t, err)
	content, err := io.ReadAll(zipped)
	require.NoError(t, err)
	return content
}
