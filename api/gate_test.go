package api

import (
	"net/http"
	"strings"
	"testing"

	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
)

func TestAMetricsTokenReadsMetricsAlone(t *testing.T) {
	c := config.Default()
	admin := token(&c, true)
	scraper, record, _ := access.NewToken("", access.RoleMetrics)
	c.Tokens = append(c.Tokens, record)
	h := handler(c)
	refuses(t, h, newRequest("GET", "/metrics", "", ""), 401, "bearer token")
	if w := serve(h, newRequest("POST", openPath, "", "")); w.Code != http.StatusOK {
		t.Errorf("it closed the server to clients: %s", w.Body)
	}

	user := token(&c, false)
	h = handler(c)
	for _, secret := range []string{scraper, user, admin} {
		w := serve(h, newRequest("GET", "/metrics", secret, ""))
		if !strings.Contains(w.Body.String(), `argos_refusals_total{problem="busy"} 0`) {
			t.Errorf("the metrics are %s", w.Body)
		}
	}
	for path, method := range map[string]string{
		openPath: "POST", "/v1/exchanges/a": "POST", "/v1/batches": "GET", "/v1/admin/datasets/a": "DELETE",
	} {
		refuses(t, h, newRequest(method, path, scraper, ""), 403, "/metrics alone")
	}
}

func TestHealthRoutesAreNeverLimited(t *testing.T) {
	c := config.Default()
	c.Limits.Rate = 0.001
	c.Limits.Burst = 1
	c.Limits.Requests = 0
	h := handler(c)
	for _, path := range []string{"/healthz", "/readyz"} {
		for _, method := range []string{"GET", "HEAD"} {
			if w := serve(h, newRequest(method, path, "", "")); w.Code != http.StatusOK {
				t.Errorf("%s %s: %d", method, path, w.Code)
			}
		}
	}
	refuses(t, h, newRequest("GET", "/v1/services", "", ""), 503, "requests in flight") // its burst was not spent
}
