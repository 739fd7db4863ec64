package node

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

// Draft is a Node and its record being changed together, so that one guarded patch writes both.
type Draft struct {
	Record turn.Record
	Notes  turn.Notes

	node       *corev1.Node
	readRecord turn.Record
	readNotes  turn.Notes
}

// Edit starts a draft from a Node and what was read from it. It leaves them as they are.
func Edit(n *corev1.Node, record turn.Record, notes turn.Notes) *Draft {
	own := *n
	own.Labels, own.Annotations = maps.Clone(n.Labels), maps.Clone(n.Annotations)
	own.Spec.Taints = slices.Clone(n.Spec.Taints)
	d := &Draft{Record: record, Notes: notes, node: &own, readRecord: record, readNotes: notes}
	d.Record.Marks = slices.Clone(record.Marks)
	return d
}

// Node gives the changed Node. What has not changed is not encoded again, so a migration alone causes no write.
func (d *Draft) Node() (*corev1.Node, error) {
	if delete(d.node.Labels, PhaseLabel); d.Record.Phase.IsOut() {
		metav1.SetMetaDataLabel(&d.node.ObjectMeta, PhaseLabel, string(d.Record.Phase))
	}
	var recordErr, notesErr error
	if !reflect.DeepEqual(&d.Record, &d.readRecord) {
		recordErr = d.store(TurnAnnotation, d.Record.Encode)
	}
	if !reflect.DeepEqual(&d.Notes, &d.readNotes) {
		notesErr = d.store(NotesAnnotation, d.Notes.Encode)
	}
	return d.node, errors.Join(recordErr, notesErr)
}

func (d *Draft) store(key string, encode func() (string, error)) error {
	text, err := encode()
	if delete(d.node.Annotations, key); text != "" {
		metav1.SetMetaDataAnnotation(&d.node.ObjectMeta, key, text)
	}
	return err
}

// Cordon makes the node unschedulable, and remembers whether it was. A cordon that others have lifted since is not kept for them.
func (d *Draft) Cordon() {
	if d.Record.Unschedulable == nil || !d.node.Spec.Unschedulable {
		d.Record.Unschedulable = new(d.node.Spec.Unschedulable)
	}
	d.node.Spec.Unschedulable = true
}

// Uncordon takes back our cordon, and no one else's.
func (d *Draft) Uncordon() {
	ours := d.Record.Unschedulable != nil && !*d.Record.Unschedulable && !d.Record.Recovery.Uncordoned
	if ours && !KeepsCordon(d.node) && !switchedOn(d.node.Annotations, RetiringAnnotation) {
		d.node.Spec.Unschedulable = false
	}
	d.Undo(turn.UntilUncordon)
}

// Restore undoes all that the turn has done.
func (d *Draft) Restore() {
	d.Uncordon()
	d.Undo(turn.UntilHookEnds)
	d.Undo(turn.UntilFinish)
	if d.Record.Taint == RecoveringTaint {
		d.Untaint()
	}
	if !d.Record.Recovery.Booted {
		d.Undo(turn.UntilRollback)
	}
}

// Become replaces the record. An idle one takes the marks of a waiting node with it.
func (d *Draft) Become(record turn.Record) {
	if record.Phase == turn.Idle {
		d.Forget()
	} else {
		d.Record = record
	}
}

// Forget removes the record and the marks of a waiting node.
func (d *Draft) Forget() {
	d.Untaint()
	if d.Record.Annotated {
		delete(d.node.Annotations, kuredInProgress)
	}
	d.Record = turn.Record{Phase: turn.Idle}
}

// KeepFromRemoval asks autoscalers not to remove the node, which will soon look empty, and repairers not to replace it while it is down.
func (d *Draft) KeepFromRemoval() {
	d.KeepForSoak(false)
	for _, m := range autoscalerMarks {
		d.mark(m)
	}
	d.mark(turn.Mark{Label: true, Key: medik8sNoRepair, Ours: "true", Until: turn.UntilFinish})
	d.mark(turn.Mark{Key: karpenterNoRepair, Ours: "true", Until: turn.UntilFinish})
	// Its other values start or stop a preservation of their own.
	if _, found := d.node.Annotations[gardenerPreserve]; !found {
		d.mark(turn.Mark{Key: gardenerPreserve, Ours: "when-failed", Until: turn.UntilFinish})
	}
}

var autoscalerMarks = []turn.Mark{{Key: autoscalerKeep, Ours: "true", Until: turn.UntilFinish}, {Key: karpenterKeep, Ours: "true", Until: turn.UntilFinish}}

// KeepForSoak keeps autoscalers from a canary, which is empty after its turn, for as long as it soaks.
func (d *Draft) KeepForSoak(soaks bool) {
	switch {
	case !soaks:
		d.Notes.SoakMarks = d.undo(d.Notes.SoakMarks, turn.UntilFinish)
	case len(d.Notes.SoakMarks) == 0:
		for _, m := range autoscalerMarks {
			d.Notes.SoakMarks = d.set(d.Notes.SoakMarks, m)
		}
	}
}

// AllowRemoval leaves a node that has been given up to autoscalers and repairers.
func (d *Draft) AllowRemoval() {
	d.Undo(turn.UntilFinish)
	d.KeepForSoak(false)
}

// LeaveLoadBalancers takes the node out of the cloud's load balancers until it is uncordoned.
func (d *Draft) LeaveLoadBalancers() {
	if CanLeaveBalancers(d.node) && d.Record.Balancers.Order != turn.StayInBalancers {
		d.mark(turn.Mark{Label: true, Key: corev1.LabelNodeExcludeBalancers, Ours: ourBalancerValue, Until: turn.UntilUncordon})
	}
}

// LabelUntilRollback sets a label that stays if the node reboots.
func (d *Draft) LabelUntilRollback(key, value string) {
	d.mark(turn.Mark{Label: true, Key: key, Ours: value, Until: turn.UntilRollback})
}

// LabelForHook starts the pod of a hook that is a DaemonSet.
func (d *Draft) LabelForHook(label turn.HookLabel) {
	d.mark(turn.Mark{Label: true, Key: label.Key, Ours: label.Value, Until: turn.UntilHookEnds})
}

// Label sets a label for good.
func (d *Draft) Label(key, value string) { metav1.SetMetaDataLabel(&d.node.ObjectMeta, key, value) }

// Undo restores the marks of one term, but for those that someone has changed since.
func (d *Draft) Undo(term turn.Term) { d.Record.Marks = d.undo(d.Record.Marks, term) }

func (d *Draft) undo(marks []turn.Mark, term turn.Term) (left []turn.Mark) {
	// Backwards, so that a key that was set twice ends at its first value.
	for _, m := range slices.Backward(marks) {
		keys := d.keysOf(m)
		switch value, found := keys[m.Key]; {
		case m.Until != term || !found || value != m.Ours:
		case m.Was == nil:
			delete(keys, m.Key)
		default:
			keys[m.Key] = *m.Was
		}
	}
	return slices.DeleteFunc(slices.Clone(marks), func(m turn.Mark) bool { return m.Until == term })
}

func (d *Draft) mark(m turn.Mark) { d.Record.Marks = d.set(d.Record.Marks, m) }

// set adds the mark to those that are to be undone, unless the Node has it already.
func (d *Draft) set(marks []turn.Mark, m turn.Mark) []turn.Mark {
	if was, found := d.keysOf(m)[m.Key]; found {
		if was == m.Ours {
			return marks
		}
		m.Was = &was
	}
	if m.Label {
		d.Label(m.Key, m.Ours)
	} else {
		metav1.SetMetaDataAnnotation(&d.node.ObjectMeta, m.Key, m.Ours)
	}
	return append(marks, m)
}

func (d *Draft) keysOf(m turn.Mark) map[string]string {
	if m.Label {
		return d.node.Labels
	}
	return d.node.Annotations
}

// Annotate sets kured's two annotations, once for each time that the node is due.
func (d *Draft) Annotate(now time.Time) {
	if !d.Record.Annotated {
		d.Record.Annotated = true
		metav1.SetMetaDataAnnotation(&d.node.ObjectMeta, kuredInProgress, moment.Stamp(now))
		metav1.SetMetaDataAnnotation(&d.node.ObjectMeta, kuredLastNeeded, moment.Stamp(now))
	}
}

// Taint gives the node a PreferNoSchedule taint, unless someone else has given it one with that key.
func (d *Draft) Taint(key string) {
	if d.Record.Taint != key {
		d.Untaint()
	}
	taint := corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule}
	if !slices.ContainsFunc(d.node.Spec.Taints, func(t corev1.Taint) bool { return taint.MatchTaint(&t) }) {
		d.node.Spec.Taints = append(d.node.Spec.Taints, taint)
		d.Record.Taint = key
	}
}

// LostTaint reports that someone has removed our taint.
func (d *Draft) LostTaint() bool {
	return d.Record.Taint != "" && !slices.ContainsFunc(d.node.Spec.Taints, isWaitingTaint(d.Record.Taint))
}

// Untaint removes our taint.
func (d *Draft) Untaint() {
	d.node.Spec.Taints = slices.DeleteFunc(d.node.Spec.Taints, isWaitingTaint(d.Record.Taint))
	d.Record.Taint = ""
}

// InheritWaitingMarks takes over the annotation that kured left, and with it the taint of this key.
func (d *Draft) InheritWaitingMarks(taintKey string, annotates bool) {
	if _, found := d.node.Annotations[kuredInProgress]; found && annotates {
		d.Record.Annotated = true
	}
	if d.Record.Taint == "" && slices.ContainsFunc(d.node.Spec.Taints, isWaitingTaint(taintKey)) {
		d.Record.Taint = taintKey
	}
}

func isWaitingTaint(key string) func(corev1.Taint) bool {
	return func(t corev1.Taint) bool {
		return t.Key == key && t.Value == "" && t.Effect == corev1.TaintEffectPreferNoSchedule
	}
}

// AnswerRequest removes the reboot request that this turn's reboot answered. A newer one stays.
func (d *Draft) AnswerRequest() {
	if answered := d.Record.Reboot.Request; answered != nil && d.node.Annotations[RequestAnnotation] == *answered {
		delete(d.node.Annotations, RequestAnnotation)
	}
}
