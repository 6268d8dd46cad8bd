package testbed

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const copyDependenciesGoal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"

// An artifact is a Maven coordinate.
type artifact struct{ group, name, version string }

// fetchJars returns a cached directory with the jars of the artifacts and of
// all they depend on. Of concurrent callers, one downloads and the rest wait.
func fetchJars(ctx context.Context, artifacts ...artifact) (jars string, err error) {
	pom := pomFor(artifacts)
	digest := sha256.Sum256([]byte(pom))
	dir, err := cacheDir(fmt.Sprintf("%s-%s-%x", artifacts[0].name, artifacts[0].version, digest[:4]))
	if err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()

	jars = filepath.Join(dir, "jars")
	if _, err := os.Stat(jars); err == nil {
		return jars, nil
	}
	return jars, download(ctx, pom, jars)
}

// download fills a sibling of jars and renames it, so jars is whole or absent.
func download(ctx context.Context, pom, jars string) error {
	partial := jars + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	pomFile := filepath.Join(filepath.Dir(jars), "pom.xml")
	if err := os.WriteFile(pomFile, []byte(pom), 0o600); err != nil {
		return err
	}
	mvn := Command(ctx, "mvn", "--batch-mode", "--quiet", "--file", pomFile, copyDependenciesGoal, "-DoutputDirectory="+partial)
	if _, err := Output(mvn); err != nil {
		return fmt.Errorf("fetch Kafka through Maven: %w", err)
	}
	return os.Rename(partial, jars)
}

func pomFor(artifacts []artifact) string {
	var dependencies strings.Builder
	for _, a := range artifacts {
		fmt.Fprintf(&dependencies,
			"    <dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n",
			a.group, a.name, a.version)
	}
	return `<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>troupe</groupId><artifactId>testbed</artifactId><version>0</version>
  <dependencies>
` + dependencies.String() + `  </dependencies>
</project>
`
}
