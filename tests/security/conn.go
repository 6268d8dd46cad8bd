package security

import (
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

// LogIn returns a bare connection that has logged in with PLAIN.
func LogIn(t testing.TB, address, user, password string) *wire.Conn {
	t.Helper()
	conn := wire.Dial(t, address)
	wire.ExpectCode(t, wire.Do(conn, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}).ErrorCode, nil)
	wire.ExpectCode(t, wire.Do(conn, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + user + "\x00" + password)}).ErrorCode, nil)
	return conn
}

// Offered lists the versions of each API that a broker serves.
func Offered(conn *wire.Conn) map[int16][]int16 {
	offered := make(map[int16][]int16)
	for _, api := range wire.Do(conn, wire.APIVersions()).ApiKeys {
		if api.ApiKey == kmsg.Produce.Int16() {
			api.MinVersion = 3 // The older ones are only listed.
		}
		offered[api.ApiKey] = wire.VersionRange{Lowest: api.MinVersion, Highest: api.MaxVersion}.All()
	}
	return offered
}

// Ask sends a request at a version, and returns the reply.
func Ask(t testing.TB, conn *wire.Conn, version int16, request kmsg.Request) kmsg.Response {
	t.Helper()
	conn.Write(conn.Frame(wire.At(version, request)))
	reply := request.ResponseKind()
	must(t, conn.Read(reply))
	return reply
}

// IsDenied reports whether any part of a reply is an authorization error.
func IsDenied(reply kmsg.Response) bool { return isDenied(reflect.ValueOf(reply)) }

func isDenied(v reflect.Value) bool {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name == "ErrorCode" && strings.HasSuffix(wire.CodeName(int16(value.Int())), "_AUTHORIZATION_FAILED") || isDenied(value) {
				return true
			}
		}
	case reflect.Slice:
		for _, element := range v.Seq2() {
			if isDenied(element) {
				return true
			}
		}
	}
	return false
}
