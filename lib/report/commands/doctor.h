/* doctor.h - write the results of kprof doctor, in any row format. */
#ifndef KP_REPORT_COMMANDS_DOCTOR_H
#define KP_REPORT_COMMANDS_DOCTOR_H

#include "capture/checks.h"
#include "report/formats.h"

/* Fails only if memory runs out. */
int kp_write_doctor(const struct kp_checks *checks, const struct kp_format *format,
		    struct kp_writer *writer, struct kp_error *err);

#endif
