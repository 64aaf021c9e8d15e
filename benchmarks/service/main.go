// Load holds the service of examples/ranking under load, with bad requests and swaps of the weights
// mixed in. It checks every answer, and exits with 1 if any was wrong or missing.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	badOneIn = 20
	periods  = 10 // The rows of the report.
)

var (
	duration    = flag.Duration("duration", 5*time.Minute, "how long to hold the load")
	connections = flag.Int("connections", 4, "how many requests are in flight")
	swapEvery   = flag.Duration("swap-every", time.Second, "the time between swaps of the weights")
)

// A tally is what happened in some time.
type tally struct {
	latencies              []time.Duration // Of the good requests.
	residentMB             []float64
	refused, swaps, failed int
}

type run struct {
	begin   time.Time
	mutex   sync.Mutex
	tallies [periods + 1]tally // For each period, and then for the whole.
}

func (r *run) record(err error, add func(*tally)) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err != nil {
		if r.tallies[periods].failed < 10 {
			log.Print(err)
		}
		add = func(t *tally) { t.failed++ }
	}
	add(&r.tallies[min(int(periods*time.Since(r.begin) / *duration), periods-1)])
	add(&r.tallies[periods])
}

func (r *run) sendRequests(ctx context.Context, s *service, random *rand.Rand) {
	for ctx.Err() == nil {
		if in := s.shapes.randomRequest(random); random.IntN(badOneIn) == 0 {
			r.record(s.misuse(faults[random.IntN(len(faults))], in), func(t *tally) { t.refused++ })
		} else {
			latency, err := s.rank(in)
			r.record(err, func(t *tally) { t.latencies = append(t.latencies, latency) })
		}
	}
}

func every(ctx context.Context, interval time.Duration, work func()) {
	for ticks := time.Tick(interval); ; work() {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func (r *run) hold(s *service) {
	ctx, cancel := context.WithTimeout(context.Background(), *duration)
	defer cancel()
	swap := func() { r.record(s.swap(), func(t *tally) { t.swaps++ }) }
	sample := func() {
		resident, err := s.residentMB()
		r.record(err, func(t *tally) { t.residentMB = append(t.residentMB, resident) })
	}
	jobs := []func(){
		func() { every(ctx, *swapEvery, swap) },
		func() { every(ctx, *duration/(100*periods), sample) },
	}
	for i := range *connections {
		jobs = append(jobs, func() { r.sendRequests(ctx, s, rand.New(rand.NewPCG(0, uint64(i)))) })
	}
	var running sync.WaitGroup
	for _, job := range jobs {
		running.Add(1)
		go func() { defer running.Done(); job() }()
	}
	running.Wait()
}

func quantile[T time.Duration | float64](values []T, q float64) T {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[int(q*float64(len(values)-1))]
}

func (t *tally) print(name string, length time.Duration) {
	fmt.Printf("| %s | %d | %.0f | %.2f ms | %.2f ms | %d | %d | %d | %.1f MB | %.1f MB |\n",
		name, len(t.latencies), float64(len(t.latencies))/length.Seconds(),
		1e3*quantile(t.latencies, 0.5).Seconds(), 1e3*quantile(t.latencies, 0.99).Seconds(),
		t.refused, t.swaps, t.failed, quantile(t.residentMB, 0.5), quantile(t.residentMB, 1))
}

func main() {
	flag.Parse()
	if flag.NArg() > 0 || *duration < time.Second || *connections < 1 || *swapEvery <= 0 {
		flag.Usage()
		os.Exit(2)
	}
	s, err := start(*connections)
	if err != nil {
		log.Fatal(err)
	}
	r := run{begin: time.Now()}
	r.hold(s)

	fmt.Println("| Until | Ranked | A second | p50 | p99 | Refused | Swaps | Wrong | Median memory | Peak |")
	fmt.Println("|---|---|---|---|---|---|---|---|---|---|")
	period := *duration / periods
	for i := range periods {
		r.tallies[i].print((time.Duration(i+1) * period).String(), period)
	}
	r.tallies[periods].print("All", *duration)
	if err := s.stop(); err != nil {
		log.Fatal("stopping the service: ", err)
	}
	if r.tallies[periods].failed > 0 {
		os.Exit(1)
	}
}
