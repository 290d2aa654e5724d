package tcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpubw/bench/internal/cluster"
	"gpubw/bench/internal/cluster/launcher"
	"gpubw/internal/hostlist"
)

// Join meets the other ranks of a launcher that has a Meeting. They may start in any order, within rank 0's timeout.
// ctx ends only the wait, and not the job.
func Join(ctx context.Context, l launcher.Launcher, version string, timeout time.Duration) (*Job, error) {
	config, err := newTLSConfig(l.Meeting.Secret, l.Meeting.Job)
	if err != nil {
		return nil, fmt.Errorf("making the job's key: %w", err)
	}
	hostname, _ := os.Hostname() // a node may be nameless
	j := &Job{
		self:    greeting{Version: version, Rank: l.Rank, Size: l.Size, Node: cmp.Or(l.Meeting.Node, hostname)},
		config:  config,
		timeout: timeout,
		links:   map[int]*link{},
	}
	j.running, j.stop = context.WithCancel(context.Background())
	if l.Rank == 0 {
		err = j.gather(ctx, l.Meeting)
	} else {
		err = j.callRankZero(ctx, l.Meeting)
	}
	if err != nil {
		j.stop()
		return nil, err
	}
	return j, nil
}

func addressOf(m *launcher.Meeting) string { return net.JoinHostPort(m.Host, strconv.Itoa(m.Port)) }

func (j *Job) callRankZero(ctx context.Context, m *launcher.Meeting) error {
	address := addressOf(m)
	conn, w, err := j.call(ctx, address, j.timeout)
	if err != nil {
		return fmt.Errorf("rank %d on %s could not join rank 0 at %s within %v: %w",
			j.self.Rank, j.self.Node, address, j.timeout, err)
	}
	if w.Refusal != "" {
		hangUp(conn)
		return errors.New(w.Refusal)
	}
	j.ownHost, _, _ = net.SplitHostPort(conn.LocalAddr().String())
	j.links[0] = newLink(0)
	j.connect(j.links[0], conn)
	return nil
}

// gather is rank 0's part. It answers no rank until all have come, so that all get the same answer.
func (j *Job) gather(ctx context.Context, m *launcher.Meeting) error {
	arrivals, err := j.awaitRanks(ctx, m)
	if err != nil {
		refusal := newMessage(kindWelcome, welcome{Refusal: err.Error()})
		for _, a := range arrivals {
			_ = refusal.write(a.conn) // a rank that has gone needs no answer
			hangUp(a.conn)
		}
		return err
	}
	// The first rank to be welcomed may at once send an introduction for the last.
	links := make([]*link, len(arrivals))
	for i, a := range arrivals {
		links[i] = newLink(a.Rank)
		links[i].outbox.Put(newMessage(kindWelcome, welcome{}))
		j.links[a.Rank] = links[i]
	}
	for i, a := range arrivals {
		j.connect(links[i], a.conn)
	}
	return nil
}

// awaitRanks holds the job's port open until as many ranks have come as are expected. It returns those that came, also
// if they cannot form a job.
func (j *Job) awaitRanks(ctx context.Context, m *launcher.Meeting) ([]arrival, error) {
	expected := j.self.Size - 1
	l, err := listen(j.running, net.JoinHostPort(listeningHost(m.Host), strconv.Itoa(m.Port)), j.config, expected)
	if err != nil {
		return nil, fmt.Errorf("rank 0 on %s cannot open port %d (%w): if another job or program has it, "+
			"give all ranks another in %s, and see that only one is rank 0", j.self.Node, m.Port, err, launcher.PortVariable)
	}
	defer l.close()
	deadline := time.After(j.timeout)
	var arrivals []arrival
	for len(arrivals) < expected {
		var when string
		select {
		case a := <-l.arrivals:
			arrivals = append(arrivals, a)
			continue
		case <-deadline:
			when = "within " + j.timeout.String()
		case <-ctx.Done():
			when = "before it was interrupted"
		}
		advice := cmp.Or(l.clue.Load(), new("see that every rank starts and can reach that port, or raise --timeout"))
		absence := fmt.Errorf("%s did not join rank 0 at %s %s%s: %s",
			j.absentRanks(arrivals), addressOf(m), when, j.absentNodes(arrivals, m.Nodes), *advice)
		return arrivals, cmp.Or(j.conflict(arrivals), absence)
	}
	return arrivals, j.conflict(arrivals)
}

// listeningHost returns "", for all interfaces, unless the job is confined to this machine. What a node's own name
// resolves to there need not be the address at which the others reach it.
func listeningHost(host string) string {
	if host == "localhost" || net.ParseIP(host).IsLoopback() {
		return host
	}
	return ""
}

// conflict returns the reason that ranks cannot be of one job with this one, if there is one.
func (j *Job) conflict(arrivals []arrival) error {
	nodes := map[int]string{0: j.self.Node}
	for _, a := range arrivals {
		who := fmt.Sprintf("rank %d on %s", a.Rank, a.Node)
		other, taken := nodes[a.Rank]
		switch {
		case a.Version != j.self.Version:
			return errors.New(cluster.VersionsDiffer(who, a.Version, j.self.Version))
		case a.Size != j.self.Size:
			return fmt.Errorf("%s is one of %d ranks, and rank 0 one of %d: give all the same WORLD_SIZE",
				who, a.Size, j.self.Size)
		case taken:
			return fmt.Errorf("rank %d came twice, from %s and from %s: give each process a rank of its own",
				a.Rank, other, a.Node)
		}
		nodes[a.Rank] = a.Node
	}
	return nil
}

// absentRanks names the ranks that have not come.
func (j *Job) absentRanks(arrivals []arrival) string {
	came := map[int]bool{0: true}
	for _, a := range arrivals {
		came[a.Rank] = true
	}
	var ranks []string
	for rank := range j.self.Size {
		if !came[rank] {
			ranks = append(ranks, strconv.Itoa(rank))
		}
	}
	if len(ranks) == 1 {
		return "rank " + ranks[0]
	}
	return "ranks " + hostlist.Ranges(ranks)
}

// absentNodes returns a clause about those of the job's nodes from which no rank has come, or "".
func (j *Job) absentNodes(arrivals []arrival, nodes []string) string {
	came := map[string]bool{j.self.Node: true}
	for _, a := range arrivals {
		came[a.Node] = true
	}
	absent := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return came[node] })
	if len(absent) == 0 {
		return ""
	}
	return ", and no rank came from " + strings.Join(hostlist.Condense(absent), ",")
}
