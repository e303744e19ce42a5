/* SPDX-License-Identifier: GPL-2.0 */
/* The tracepoints, under events/morselfs. docs/architecture.md describes them. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM morselfs

#if !defined(MORSEL_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define MORSEL_TRACE_H

#include <linux/tracepoint.h>

#include "map/fault.h"

TRACE_EVENT(morsel_fault,
	    TP_PROTO(struct morsel_fault *fault, int err),
	    TP_ARGS(fault, err),
	    TP_STRUCT__entry(__field(dev_t, dev)
			     __field(unsigned long, ino)
			     __field(unsigned long, index)
			     __field(unsigned long, address)
			     __field(bool, write)
			     __string(private, morsel_reason_names[fault->reason])
			     __field(int, err)),
	    TP_fast_assign(__entry->dev = morsel_host(fault->mapped)->i_sb->s_dev;
			   __entry->ino = morsel_host(fault->mapped)->i_ino;
			   __entry->index = fault->vmf->pgoff;
			   __entry->address = fault->vmf->address;
			   __entry->write = fault->vmf->flags & FAULT_FLAG_WRITE;
			   __assign_str(private);
			   __entry->err = err;),
	    TP_printk("dev=%d:%d ino=%lu index=%lu address=%#lx write=%d private=%s err=%d",
		      MAJOR(__entry->dev), MINOR(__entry->dev), __entry->ino, __entry->index,
		      __entry->address, __entry->write, __get_str(private), __entry->err)
);

DECLARE_EVENT_CLASS(morsel_slots,
		    TP_PROTO(struct morsel *morsel, unsigned long start, unsigned long end,
			     unsigned long slots),
		    TP_ARGS(morsel, start, end, slots),
		    TP_STRUCT__entry(__field(dev_t, dev)
				     __field(unsigned long, ino)
				     __field(unsigned long, start)
				     __field(unsigned long, end)
				     __field(unsigned long, slots)),
		    TP_fast_assign(__entry->dev = morsel_host(morsel)->i_sb->s_dev;
				   __entry->ino = morsel_host(morsel)->i_ino;
				   __entry->start = start;
				   __entry->end = end;
				   __entry->slots = slots;),
		    TP_printk("dev=%d:%d ino=%lu start=%#lx end=%#lx slots=%lu",
			      MAJOR(__entry->dev), MINOR(__entry->dev), __entry->ino,
			      __entry->start, __entry->end, __entry->slots)
);

DEFINE_EVENT(morsel_slots, morsel_attach,
	     TP_PROTO(struct morsel *morsel, unsigned long start, unsigned long end,
		      unsigned long slots),
	     TP_ARGS(morsel, start, end, slots));

DEFINE_EVENT(morsel_slots, morsel_detach,
	     TP_PROTO(struct morsel *morsel, unsigned long start, unsigned long end,
		      unsigned long slots),
	     TP_ARGS(morsel, start, end, slots));

DECLARE_EVENT_CLASS(morsel_range,
		    TP_PROTO(struct morsel *morsel, pgoff_t first, pgoff_t last, bool in_place),
		    TP_ARGS(morsel, first, last, in_place),
		    TP_STRUCT__entry(__field(dev_t, dev)
				     __field(unsigned long, ino)
				     __field(unsigned long, first)
				     __field(unsigned long, last)
				     __field(bool, in_place)),
		    TP_fast_assign(__entry->dev = morsel_host(morsel)->i_sb->s_dev;
				   __entry->ino = morsel_host(morsel)->i_ino;
				   __entry->first = first;
				   __entry->last = last;
				   __entry->in_place = in_place;),
		    TP_printk("dev=%d:%d ino=%lu first=%lu last=%lu in_place=%d",
			      MAJOR(__entry->dev), MINOR(__entry->dev), __entry->ino,
			      __entry->first, __entry->last, __entry->in_place)
);

DEFINE_EVENT(morsel_range, morsel_copy,
	     TP_PROTO(struct morsel *morsel, pgoff_t first, pgoff_t last, bool in_place),
	     TP_ARGS(morsel, first, last, in_place));

DEFINE_EVENT(morsel_range, morsel_revoke,
	     TP_PROTO(struct morsel *morsel, pgoff_t first, pgoff_t last, bool in_place),
	     TP_ARGS(morsel, first, last, in_place));

#endif /* MORSEL_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
