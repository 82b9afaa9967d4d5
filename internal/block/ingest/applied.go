package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/table"
)

// The manifest of a changes-only delivery lists every file that was applied, in the order of that, also those that have expired since.

// content identifies a file with what it holds.
type content struct {
	name, checksum string
	size           int64
}

func contentOf(o source.Object) content { return content{o.Name, o.Checksum, o.Size} }

func byContent(objects []source.Object) map[content]source.Object {
	found := make(map[content]source.Object, len(objects))
	for _, o := range objects {
		found[contentOf(o)] = o
	}
	return found
}

// without returns the objects that are not among the others.
func without(objects, others []source.Object) []source.Object {
	drop := byContent(others)
	return slices.DeleteFunc(slices.Clone(objects), func(o source.Object) bool { _, ok := drop[contentOf(o)]; return ok })
}

func inNameOrder(objects []source.Object) []source.Object {
	return slices.SortedStableFunc(slices.Values(objects), func(a, b source.Object) int { return strings.Compare(a.Name, b.Name) })
}

func namesOf(objects []source.Object) string {
	names := sqltext.Map(objects[:min(len(objects), namedGone)], func(o source.Object) string { return o.Name })
	if len(objects) > namedGone {
		names = append(names, fmt.Sprintf("and %d more", len(objects)-namedGone))
	}
	return sqltext.List(names)
}

// arrange puts the applied files first in the delivery on offer, whether or not the source still has them.
func (r *run) arrange() {
	listed, skipped := byContent(r.offered.Objects), byContent(r.offered.Skipped)
	r.fresh, r.offered.Objects = without(r.offered.Objects, r.applied.Objects), nil
	for _, was := range r.applied.Objects {
		is, present := listed[contentOf(was)]
		_, skip := skipped[contentOf(was)]
		switch {
		case present:
			r.offered.Objects = append(r.offered.Objects, is)
		case skip || r.skips(was) && !slices.ContainsFunc(r.offered.Skipped, sameName(was)):
			r.withdrawn = append(r.withdrawn, was)
		default:
			r.offered.Objects, r.gone = append(r.offered.Objects, was), append(r.gone, was)
		}
	}
	r.offered.Objects = append(r.offered.Objects, r.fresh...)
}

func sameName(o source.Object) func(source.Object) bool {
	return func(other source.Object) bool { return other.Name == o.Name }
}

func (r *run) reconcile(reason string) {
	if r.out.Action == position.Skip || r.out.Action == position.Advance {
		r.out.Decision = position.Decision{Action: position.Reconcile, Reason: reason}
	}
}

// decideChanges goes on from the applied files, unless they are unknown or one is withdrawn.
func (r *run) decideChanges() error {
	switch stored := r.out.Stored; {
	case len(r.withdrawn) > 0:
		r.reconcile(namesOf(r.withdrawn) + " was applied, and is skipped")
	case stored != nil && r.applied == nil && r.out.Action != position.Skip:
		_, complete := r.offered.start(int(stored.Delivery.Files), stored.Delivery.Digest)
		if !complete && stored.Delivery.Files > 0 && !r.out.MayShrink() && r.env.Replay == nil {
			return fault.Rejected.Errorf("table %[1]s: the list of its change files is missing, and the source does not show that every file that was applied "+
				"is still there; to build the table from those that are, run with --allow-shrink %[1]s", r.Into.Name)
		}
		r.reconcile("the list of applied files is missing")
	}
	return nil
}

// needAll is for a run that reads every file. It gives up those that are gone, if it may.
func (r *run) needAll(gone []source.Object) error {
	if len(gone) == 0 {
		return nil
	}
	if r.env.Options.Where != "" {
		return fault.Rejected.Errorf("table %s: a backfill needs all its change files, and some that were applied are gone or replaced: %s; put them back", r.Into.Name, namesOf(gone))
	}
	if r.out.MayShrink() {
		r.env.Result.Note("the changes in these files, which are gone, were given up: %s", namesOf(gone))
		r.offered.Objects = without(r.offered.Objects, gone)
		return nil
	}
	why := "this is a batch run"
	if r.out.Action != position.Overwrite {
		why = r.out.Reason
	}
	return fault.Rejected.Errorf("table %[1]s must be built from all its change files, because %[2]s, and some that were applied are gone or replaced: %[3]s; "+
		"put them back, or give up their rows with --allow-shrink %[1]s", r.Into.Name, why, namesOf(gone))
}

// replaced returns the applied files whose names now have other content for the first time, and that content.
func (r *run) replaced() (old, current []source.Object) {
	versions := map[string][]source.Object{}
	for _, o := range r.gone {
		versions[o.Name] = append(versions[o.Name], o)
	}
	for _, o := range r.fresh {
		if len(versions[o.Name]) == 1 {
			old, current = append(old, versions[o.Name]...), append(current, o)
		}
	}
	return old, current
}

// findCorrections tells the files that were corrected, and so take the place of what they held, from names that are used again for the next changes.
func (r *run) findCorrections(ctx context.Context) error {
	old, current := r.replaced()
	for i := range old {
		if corrects, err := r.corrects(ctx, current[i], old[i]); err != nil {
			return err
		} else if corrects {
			r.corrected = append(r.corrected, old[i])
		}
	}
	if reused := without(old, r.corrected); len(reused) > 0 {
		r.env.Result.Note("%s has been replaced by later changes; the earlier ones stay in the table, and their file counts as gone", namesOf(reused))
	}
	if len(r.corrected) > 0 {
		r.gone, r.offered.Objects = without(r.gone, r.corrected), without(r.offered.Objects, r.corrected)
		r.reconcile(namesOf(r.corrected) + " is not as it was when it was applied")
		r.env.Result.Note("warning: %s has other content now, which takes the place of the changes that were applied from it", namesOf(r.corrected))
	}
	return nil
}

// corrects reports whether a file starts with its old content, or has a change from before the latest applied one.
func (r *run) corrects(ctx context.Context, current, old source.Object) (bool, error) {
	if extends := r.task.source.Extends; extends != nil {
		if appended, err := extends(ctx, r.source, current, old); err != nil || appended {
			return appended, err
		}
	}
	counted := r.env.Result.RowsRead
	staged, _, rows, err := r.stage(ctx, []source.Object{current}, false)
	if r.env.Result.RowsRead = counted; err != nil || staged.Rows == 0 {
		return false, err
	}
	applied, known := r.appliedMark(r.ordering(staged.Schema))
	if !known {
		return false, nil
	}
	var q questions
	standing := r.rank(ctx, &q, rows, r.ordering(staged.Schema), applied)
	err = q.answer(ctx, r.env.Session, rows)
	return standing.before > 0, err
}

// checkCorrections refuses to lose the rows that only the earlier content of a corrected file had.
func (r *run) checkCorrections(ctx context.Context, w *table.Writer, changes string) error {
	if len(r.corrected) == 0 || r.out.MayShrink() || r.out.Stored.Definition != r.out.Next.Definition {
		return nil
	}
	stored, err := r.storedRows(ctx, w, nil, "")
	if err != nil {
		return err
	}
	example, err := r.example(ctx, sqltext.NotMatching(stored, changes, r.Into.Key))
	if example == "" {
		return err
	}
	return fault.Rejected.Errorf("table %[1]s: %[2]s has been replaced, and no file has the row (%[3]s) any more: deliver new changes under a new name or with a higher %[4]s, "+
		"or give up such rows with --allow-shrink %[1]s", r.Into.Name, namesOf(r.corrected), example, r.Changes.OrderBy)
}

// resumesQuarantine reports whether the quarantine is ahead of the table by just some of the new files, as a run that was cut off leaves it.
// Unless applied files are gone, it is simpler to build both again.
func (r *run) resumesQuarantine(ctx context.Context) (bool, error) {
	if len(r.gone) == 0 || r.unfit.Action != position.Skip {
		return false, nil
	}
	ahead, _, err := lake.Load[manifest](ctx, r.env.Folder, r.manifestName(r.unfit.Stored.Delivery.Digest))
	if err != nil || len(without(r.applied.Objects, ahead.Objects)) > 0 {
		return false, err
	}
	r.quarantined = without(ahead.Objects, r.applied.Objects)
	return len(without(r.quarantined, r.fresh)) == 0, nil
}

// notQuarantined leaves out the unfit rows that the quarantine has already.
func (r *run) notQuarantined(rows string) string {
	if len(r.quarantined) == 0 {
		return rows
	}
	return sqltext.Where(rows, strings.Join(sqltext.Map(r.quarantined, func(o source.Object) string {
		return fmt.Sprintf("NOT starts_with(file || '/', %s)", sqltext.Text(o.Name+"/"))
	}), " AND "))
}

// loadNew applies the files that are not yet applied.
func (r *run) loadNew(ctx context.Context) (load, error) {
	l := load{appends: true}
	// A batch run goes by the names, so a file that is late by its name may be read otherwise there.
	late := len(r.fresh) > 0 && slices.ContainsFunc(r.applied.Objects, func(o source.Object) bool { return o.Name > r.fresh[0].Name })
	staged, w, rows, err := r.stage(ctx, r.fresh, true)
	if late && len(r.gone) == 0 && (fault.Of(err) == fault.Rejected || err == nil && !w.Columns().Equal(r.out.Base.Schema)) {
		return l, step.Fallbackf("%s arrived late", r.fresh[0].Name)
	} else if err != nil {
		return l, err
	}
	applied, known := r.appliedMark(r.ordering(staged.Schema))
	if !known {
		return l, step.Fallbackf("the highest %s so far is not on record", r.Changes.OrderBy)
	}
	batch, err := r.resolve(ctx, rows, staged, applied)
	if err != nil {
		return l, err
	}
	if batch.before > 0 || late && batch.notAfter > 0 {
		return l, step.Fallbackf("a change arrived late: its %s is not above all that were applied (see %s)", r.Changes.OrderBy, namesOf(r.fresh))
	}
	l.staged, l.highest = staged, batch.highest
	r.env.Chose(changesStrategy, "")
	live, err := r.filled(ctx, batch, w)
	if err != nil {
		return l, err
	}
	columns := r.stored(staged.Schema)
	keys, live := sqltext.Project(w.ConformStored(rows, columns), w.Key()), w.ConformStored(live, columns)
	if w.Rebuilds() == "" {
		l.pending, err = w.Replace(ctx, w.Key(), keys, live)
		return l, err
	}
	stored, err := r.storedRows(ctx, w, nil, "")
	if err == nil {
		r.out.Reason = w.Rebuilds()
		l.pending, err = r.out.Recompute(ctx, w, sqltext.UnionAll(sqltext.NotMatching(stored, keys, w.Key()), live), true)
	}
	return l, err
}

// storedRows returns the table's rows, or those that agree with keys on some columns, in the writer's columns.
// A writer that changes a type does not read them itself.
func (r *run) storedRows(ctx context.Context, w *table.Writer, columns []string, keys string) (string, error) {
	if w.Rebuilds() == "" && keys != "" {
		return w.StoredMatching(ctx, columns, keys)
	}
	old, err := r.out.Writer(r.out.Base.Schema)
	if err != nil {
		return "", err
	}
	rows, err := old.Stored(ctx)
	if rows = w.ConformStored(rows, old.Columns()); keys != "" {
		rows = sqltext.Matching(rows, keys, columns)
	}
	return rows, err
}
