package testbed

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
)

const (
	// KafkaVersion is the release of Apache Kafka that Troupe is held to.
	KafkaVersion = "4.4.0"
	// OldClientsVersion is the oldest Java client that Troupe is tested with.
	OldClientsVersion = "2.4.1"
	// ConnectVersion is the release of Connect and MirrorMaker that it is tested with.
	ConnectVersion = "4.1.0"

	kafkaGroup = "org.apache.kafka"
)

// A ClassPath is a set of jars to run Java programs with.
type ClassPath string

// KafkaClassPath returns Kafka's broker, tools and clients at KafkaVersion,
// fetching them on first use.
func KafkaClassPath(ctx context.Context) (ClassPath, error) {
	return classPathOf(ctx,
		artifact{kafkaGroup, "kafka_2.13", KafkaVersion},
		artifact{kafkaGroup, "kafka-tools", KafkaVersion})
}

// OldClientsClassPath returns Kafka's clients at OldClientsVersion, fetching
// them on first use.
func OldClientsClassPath(ctx context.Context) (ClassPath, error) {
	return classPathOf(ctx, artifact{kafkaGroup, "kafka-clients", OldClientsVersion})
}

// OldToolsClassPath returns Kafka's command-line tools at OldClientsVersion,
// fetching them on first use.
func OldToolsClassPath(ctx context.Context) (ClassPath, error) {
	return classPathOf(ctx, artifact{kafkaGroup, "kafka_2.12", OldClientsVersion})
}

// StreamsClassPath returns Kafka Streams, fetching it on first use.
func StreamsClassPath(ctx context.Context) (ClassPath, error) {
	return classPathOf(ctx, artifact{kafkaGroup, "kafka-streams", KafkaVersion})
}

// ConnectClassPath returns Kafka Connect with its file connectors and
// MirrorMaker at ConnectVersion, fetching them on first use.
func ConnectClassPath(ctx context.Context) (ClassPath, error) {
	var artifacts []artifact
	for _, name := range []string{"connect-runtime", "connect-file", "connect-mirror"} {
		artifacts = append(artifacts, artifact{kafkaGroup, name, ConnectVersion})
	}
	return classPathOf(ctx, artifacts...)
}

func classPathOf(ctx context.Context, artifacts ...artifact) (ClassPath, error) {
	loggingBackend := artifact{"org.slf4j", "slf4j-simple", "1.7.36"}
	jars, err := fetchJars(ctx, append(artifacts, loggingBackend)...)
	if err != nil {
		return "", err
	}
	return ClassPath(filepath.Join(jars, "*")), nil
}

// Command returns a command that runs main, which is a class name such as
// org.apache.kafka.tools.ProducerPerformance or the path of a .java file.
// Warnings go to standard error. The JVM is tuned for a short life.
func (p ClassPath) Command(ctx context.Context, main string, args ...string) *exec.Cmd {
	return p.CommandWith(ctx, quickStartJVMOptions(), main, args...)
}

// CommandWith is Command with the caller's choice of JVM options.
func (p ClassPath) CommandWith(ctx context.Context, jvmOptions []string, main string, args ...string) *exec.Cmd {
	common := []string{
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dfile.encoding=UTF-8",
		"-classpath", string(p),
	}
	return Command(ctx, "java", slices.Concat(common, jvmOptions, []string{main}, args)...)
}

func quickStartJVMOptions() []string {
	return []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}
}

// ProductionJVMOptions returns the heap and collector settings that Kafka's own
// start script gives a broker.
func ProductionJVMOptions() []string {
	return []string{
		"-server", "-Xms1G", "-Xmx1G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
		"-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent",
		"-XX:MaxInlineLevel=15", "-Djava.awt.headless=true",
	}
}
