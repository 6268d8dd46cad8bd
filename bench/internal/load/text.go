package load

import (
	"fmt"
	"math/rand/v2"
)

// textValue returns lines of a web service's JSON log. Their structure repeats
// and their ids do not, so they compress as real logs do, to about a third.
func textValue(size int) []byte {
	const line = `{"time":"2026-03-14T09:%02d:%02d.%03dZ","level":%q,"service":%q,"method":%q,"path":"/api/v1/%s/%d",` +
		`"status":%s,"duration_ms":%d,"client":"10.0.%d.%d","request_id":"%016x","user_agent":%q}` + "\n"
	var text []byte
	for len(text) < size {
		text = fmt.Appendf(text, line, rand.N(60), rand.N(60), rand.N(1000),
			oneOf("info", "info", "info", "warn"), oneOf("checkout", "catalog", "accounts", "search"),
			oneOf("GET", "GET", "POST", "PUT"), oneOf("orders", "products", "carts", "users", "reviews"), rand.N(1_000_000),
			oneOf("200", "200", "200", "201", "404", "503"), rand.N(900), rand.N(16), rand.N(256), rand.Uint64(),
			oneOf("Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0", "okhttp/4.12.0", "Go-http-client/2.0"))
	}
	return text[:size]
}

func oneOf(words ...string) string { return words[rand.N(len(words))] }
