package datasets

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Tables calls visit for each table under paths, opening folders, archives and gzip.
func Tables(paths []string, visit func(*Table) error) error {
	for _, root := range paths {
		if err := tablesUnder(root, visit); err != nil {
			return err
		}
	}
	return nil
}

func tablesUnder(root string, visit func(*Table) error) error {
	if root == "-" {
		return unpack("standard input", os.Stdin, visit)
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return openAndUnpack(root, visit)
	}
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !looksLikeData(name) {
			return err
		}
		return openAndUnpack(filepath.Join(root, name), visit)
	})
}

func openAndUnpack(name string, visit func(*Table) error) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return unpack(name, file, visit)
}

// looksLikeData passes over what lies beside a corpus: its notes, and the hidden files of macOS.
func looksLikeData(name string) bool {
	base := strings.ToLower(path.Base(name))
	for _, prefix := range []string{".", "readme", "license", "licence", "metadata_"} {
		if strings.HasPrefix(base, prefix) {
			return false
		}
	}
	return slices.Contains([]string{".csv", ".tsv", ".txt", ".gz", ".tgz", ".tar"}, path.Ext(base))
}

func unpack(name string, content io.Reader, visit func(*Table) error) error {
	extension := strings.ToLower(path.Ext(name))
	if extension == ".gz" || extension == ".tgz" {
		unzipped, err := gzip.NewReader(content)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		content = unzipped
	}
	if extension != ".tar" && extension != ".tgz" && !strings.HasSuffix(strings.ToLower(name), ".tar.gz") {
		return visit(newTable(name, content))
	}
	archive := tar.NewReader(content)
	for {
		member, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if member.Typeflag == tar.TypeReg && looksLikeData(member.Name) {
			if err := visit(newTable(name+"/"+path.Clean(member.Name), archive)); err != nil {
				return err
			}
		}
	}
}
