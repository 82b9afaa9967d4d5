// Command emulator serves the bucket "bench" of an emulated GCS on loopback, 30 ms late, until its input closes.
// It prints its address. GET /tally returns what was counted since the last such call.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/fsouza/fake-gcs-server/fakestorage"
)

const latency = 30 * time.Millisecond

type tally struct {
	Requests int `json:"requests"`
	AtOnce   int `json:"at_once"`
	// Files counts the downloads of data files and change files, or of parts of them.
	Files int   `json:"files"`
	Down  int64 `json:"down"`
	Up    int64 `json:"up"`
}

type meter struct {
	gcs http.Handler

	mutex    sync.Mutex
	inFlight int
	tally    tally
}

func (m *meter) locked(change func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	change()
}

func (m *meter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/tally" {
		var counted tally
		m.locked(func() { counted, m.tally = m.tally, tally{} })
		if err := json.NewEncoder(w).Encode(counted); err != nil {
			log.Print(err)
		}
		return
	}
	m.locked(func() {
		m.inFlight++
		m.tally.Requests++
		m.tally.AtOnce = max(m.tally.AtOnce, m.inFlight)
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, ".parquet") && !strings.Contains(r.URL.Path, "_delta_log") {
			m.tally.Files++
		}
	})
	defer m.locked(func() { m.inFlight-- })
	time.Sleep(latency)
	r.Body = meteredBody{r.Body, m}
	m.gcs.ServeHTTP(meteredReply{w, m}, r)
}

type meteredBody struct {
	io.ReadCloser
	meter *meter
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.meter.locked(func() { b.meter.tally.Up += int64(n) })
	return n, err
}

type meteredReply struct {
	http.ResponseWriter
	meter *meter
}

func (r meteredReply) Write(p []byte) (int, error) {
	r.meter.locked(func() { r.meter.tally.Down += int64(len(p)) })
	return r.ResponseWriter.Write(p)
}

func main() {
	fake, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true})
	if err != nil {
		log.Fatal(err)
	}
	fake.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "bench"})
	server := httptest.NewServer(&meter{gcs: fake.HTTPHandler()})
	defer server.Close()
	fmt.Println(server.URL)
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		log.Print(err)
	}
}
