package alerts_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func serve(t *testing.T, bodies map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, bodies[r.URL.Path]) }))
	t.Cleanup(server.Close)
	return server.URL
}

func TestOneAlertThatIsNotSilencedBlocksInAStorm(t *testing.T) {
	t.Parallel()
	var series, silenced []string
	for i := range 20_000 {
		own := fmt.Sprintf(`"alertname":"Storm%d","pod":"pod-%d"`, i%3, i)
		if i%2 == 0 {
			own += `,"zone":"north"`
		}
		series = append(series, `{"metric":{"__name__":"ALERTS","alertstate":"firing",`+own+`},"value":[1,"1"]}`)
		silenced = append(silenced, `{"labels":{"cluster":"test",`+own+`},"status":{"state":"suppressed"}}`)
	}
	for want, muted := range map[string][]string{"": silenced, "Storm0": silenced[1:]} {
		url := serve(t, map[string]string{
			"/api/v1/query":  `{"status":"success","data":{"resultType":"vector","result":[` + strings.Join(series, ",") + `]}}`,
			"/api/v2/alerts": "[" + strings.Join(muted, ",") + "]",
		})
		expect(t, checker(t, "--prometheus-url="+url, "--alertmanager-url="+url), "a", strings.Fields(want)...)
	}
}

func TestAnAnswerCountsOnlyWhenItIsWhole(t *testing.T) {
	t.Parallel()
	const whole = `{"data":{"result":[{"value":[1,"1"],"metric":{"alertname":"Late"}}],"stats":{"a":[1]},"resultType":"vector"},"status":"success"}`
	prometheus := func(body string) string {
		return "--prometheus-url=" + serve(t, map[string]string{"/api/v1/query": body})
	}
	expect(t, checker(t, prometheus(whole+"\n")), "a", "Late")
	expect(t, checker(t, prometheus(`{"status":"success","data":{"resultType":"vector","result":null}}`)), "a")
	inMidList, _, _ := strings.Cut(whole, `],"stats"`)
	for _, body := range []string{
		whole[:len(whole)-1], inMidList, whole + "<html>",
		`{"status":"success","data":{"resultType":"vector"}}`, `{"status":"success","data":{"resultType":"vector","result":[1,"1"]}}`,
	} {
		expectFailure(t, checker(t, prometheus(body)), "not from its API")
	}
}
