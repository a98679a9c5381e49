package model

import "github.com/fleet/fleet/api/v1alpha1"

// confirmsRemoval reports whether a removal from a backup still stands although no source can say so: someone has
// raised the Bundle's forceSyncGeneration since. That restamps its other entries by changing them.
func (b *bundle) confirmsRemoval(entry *v1alpha1.Entry) bool {
	return b.object != nil && (b.source == nil || b.source.object == nil) && b.object.Spec.ForceSyncGeneration != entry.ForceSyncGeneration
}

// removalLapsed is true for a removal from a backup whose Bundle is gone. The bundle may have come back since, and
// nothing can say that it has not, so the entry is dropped and any release is left as an orphan.
func (s *slot) removalLapsed() bool {
	return s.rewound() && s.have != nil && s.have.Remove && s.bundle.object == nil
}

// behind is true if the records lack a change that the Bundle asks for.
func (s *slot) behind() bool { return s.wanted && !s.current || s.share.leaving }

// noteInherited marks, before the first write, what the model was filled with. Any of it may come from a backup.
func (m *Model) noteInherited() {
	if m.writing {
		return
	}
	m.writing = true
	for _, b := range m.bundles {
		b.inherited = b.object != nil
		for _, s := range b.slots {
			s.inherited = s.behind()
		}
	}
}

// inheritedStamp returns the stamp for a change that may come from a backup, or 0 for any other. Under the present
// time, an agent that has gone further since would take it for news. This stamp is barely newer than what the hub knew,
// so such an agent refuses it, and any other accepts it. The generation keeps the specs in their order. A restore
// reuses generations too, so an agent also refuses a second entry with one stamp.
func (m *Model) inheritedStamp(s *slot) int64 {
	b := s.bundle
	doubted := s.inherited
	if s.rewound() {
		doubted = !m.needsRestamp(s)
	}
	switch {
	case !doubted || !b.inherited:
	case s.have != nil:
		return s.have.Stamp + b.object.Generation
	// The agent may remember a later removal, and only a source that is read again lifts its refusal.
	case b.source != nil && b.source.object != nil && !b.object.CreationTimestamp.IsZero():
		return b.object.CreationTimestamp.UnixMicro() + b.object.Generation
	}
	return 0
}
