package cli

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/troupe-broker/troupe"
)

func TestMetricsOnLoopbackRefuseOtherHosts(t *testing.T) {
	config := troupe.Config{DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	d, err := startDaemon(t.Context(), config, watchFlags{http: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string]int{"localhost": http.StatusOK, "shop.example": http.StatusMisdirectedRequest} {
		response := httptest.NewRecorder()
		d.routes.Load().ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+host+"/metrics", nil))
		if response.Code != want {
			t.Errorf("%s got %d, want %d", host, response.Code, want)
		}
	}
	if err := d.Close(); err != nil {
		t.Error(err)
	}
}
