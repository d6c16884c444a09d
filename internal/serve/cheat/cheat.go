// Package cheat plays a dishonest operator, for the demo and for tests: it sits
// in front of an honest server and changes what passes.
package cheat

import (
	"bytes"
	"encoding/binary"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// A Request is what a client sent.
type Request struct {
	Method string
	URL    url.URL
	Body   []byte
}

// IsCall reports whether the request is a step of an exchange.
func (r Request) IsCall() bool {
	return r.Method == http.MethodPost && strings.Contains(r.URL.Path, "/exchanges")
}

// A Response is what the server answered.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Parts returns the evidence and the output of a call's response, which share
// its Body. Both are empty for a refusal.
func (r Response) Parts() (evidence, output []byte) {
	if r.Status != http.StatusOK || len(r.Body) < 4 {
		return nil, nil
	}
	end := min(4+int(binary.BigEndian.Uint32(r.Body)), len(r.Body))
	return r.Body[4:end], r.Body[end:]
}

// With returns a call's response with other parts.
func (r Response) With(evidence, output []byte) Response {
	length := binary.BigEndian.AppendUint32(nil, uint32(len(evidence)))
	r.Body = slices.Concat(length, evidence, output)
	return r
}

// A Trick answers a request, with or without asking the honest server.
type Trick func(r Request, honest func(Request) Response) Response

// Handler returns the dishonest server. It calls trick concurrently.
func Handler(server string, trick Trick) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		answer := trick(Request{r.Method, *r.URL, body}, func(asked Request) Response {
			answer, err := forward(r, server, asked)
			if err != nil {
				return Response{Status: http.StatusBadGateway}
			}
			return answer
		})
		maps.Copy(w.Header(), answer.Header)
		w.Header().Del("Content-Length")
		w.WriteHeader(answer.Status)
		_, _ = w.Write(answer.Body)
	})
}

func forward(original *http.Request, server string, r Request) (Response, error) {
	target := server + r.URL.RequestURI()
	req, err := http.NewRequestWithContext(original.Context(), r.Method, target, bytes.NewReader(r.Body))
	if err != nil {
		return Response{}, err
	}
	req.Header = original.Header.Clone()
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return Response{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return Response{resp.StatusCode, resp.Header, body}, err
}

// FlipOutput changes one bit of each query's last output. It leaves uploads of
// keys alone.
func FlipOutput(r Request, honest func(Request) Response) Response {
	answer := honest(r)
	if !r.IsCall() || r.URL.Query().Has("upload") {
		return answer
	}
	if evidence, output := answer.Parts(); len(evidence) > 0 && len(output) > 0 {
		output[len(output)/2] ^= 1
	}
	return answer
}
