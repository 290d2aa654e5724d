package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gpubw/bench/report"
)

// racks groups the nodes by their NVLink cluster. Nodes that are in none are left out.
func (top *topology) racks() groups[string, *report.Node] {
	var racks groups[string, *report.Node]
	for i := range top.nodes {
		n := &top.nodes[i]
		if n.RackID() != "" {
			racks.add(n.RackID(), n)
		}
	}
	return racks
}

// addRacks makes each rack the parent of its nodes' GPUs.
func (top *topology) addRacks() {
	racks := top.racks()
	for id, nodes := range racks.all {
		rack := &part{rack: id}
		for _, n := range nodes {
			rack.where = append(rack.where, placeOf(n))
			rack.addChild(top.partsOf[n].gpus)
		}
	}
}

// strayFindings names the nodes that are cut off from the rest of their rack. A job may span racks on purpose, so
// being in another rack is no fault.
func (top *topology) strayFindings(o report.Options, skips fabricSkips) []report.Finding {
	var findings, alone []report.Finding
	anyShared := false
	racks := top.racks()
	for id, nodes := range racks.all {
		for _, f := range splitFindings(nodes) {
			wasSkipped := slices.ContainsFunc(f.Where, func(node report.Place) bool { return skips.split[node] })
			if isDoctor(o) || wasSkipped {
				findings = append(findings, f)
			}
		}
		anyShared = anyShared || len(nodes) > 1
		if len(nodes) == 1 {
			message := fmt.Sprintf("it is the only node here in NVLink cluster %s, "+
				"so its links to other nodes cannot be measured", id)
			f := Finding(report.CodeFabricSplit, report.SeverityInfo, message, placeOf(nodes[0]))
			alone = append(alone, withAdvice(f, "if it stands in the rack of other nodes, compare the Fabric section of "+
				"nvidia-smi -q across them"))
		}
	}
	if anyShared {
		findings = append(findings, alone...)
	}
	return findings
}

// cliquesOf groups a rack's nodes by the NVLink domains of their GPUs. A node can be in several.
func cliquesOf(rack []*report.Node) groups[string, report.Place] {
	var cliques groups[string, report.Place]
	for _, n := range rack {
		for i := range n.GPUs {
			domain := n.GPUs[i].Fabric
			if domain != "" && !slices.Contains(cliques.values[domain], placeOf(n)) {
				cliques.add(domain, placeOf(n))
			}
		}
	}
	return cliques
}

// splitFindings names each node that is outside its rack's largest clique. If several cliques are the largest, nothing
// shows which of them has strayed, so one finding names the nodes of them all.
func splitFindings(rack []*report.Node) []report.Finding {
	cliques := cliquesOf(rack)
	most := 0
	for _, nodes := range cliques.all {
		most = max(most, len(nodes))
	}
	var largest []string
	var members []report.Place
	for domain, nodes := range cliques.all {
		if len(nodes) == most {
			largest = append(largest, cliqueID(domain))
			members = append(members, nodes...)
		}
	}

	var findings []report.Finding
	if len(largest) > 1 {
		message := fmt.Sprintf("the rack is split into the NVLink cliques %s, and pairs across them are skipped; "+
			"they have as many nodes each, so any of them may be the one astray", strings.Join(largest, ", "))
		var where []report.Place
		for _, n := range rack {
			if slices.Contains(members, placeOf(n)) {
				where = append(where, placeOf(n))
			}
		}
		findings = append(findings, Finding(report.CodeFabricSplit, report.SeverityFail, message, where...))
	}
	for domain, nodes := range cliques.all {
		if len(nodes) == most {
			continue
		}
		message := fmt.Sprintf("it is in NVLink clique %s, and %d nodes of its rack are in clique %s; "+
			"pairs across the two are skipped", cliqueID(domain), most, largest[0])
		for _, node := range nodes {
			findings = append(findings, Finding(report.CodeFabricSplit, report.SeverityFail, message, node))
		}
	}
	return findings
}

// cliqueID returns the part of a domain that nvidia-smi shows as the clique's ID.
func cliqueID(domain string) string {
	_, id, _ := strings.Cut(domain, ".")
	return cmp.Or(id, "?")
}
