/* doctor.h - write the result of a checkup, in any format. */
#ifndef KP_REPORT_COMMANDS_DOCTOR_H
#define KP_REPORT_COMMANDS_DOCTOR_H

#include "capture/checks.h"
#include "report/formats.h"

/* Fails only if memory runs out; a failure to write shows in the stream. */
int kp_write_doctor(const struct kp_checks *checkup, const struct kp_format *format,
		    struct kp_writer *page, struct kp_error *err);

#endif
