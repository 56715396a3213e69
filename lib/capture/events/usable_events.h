/* Forwards to the header's real place. */
#include "capture/usable_events.h"
