// Tenon as a PJRT plugin: one client, with one device, whose calls have ended when they return.
#pragma once

namespace tenon::pjrt {

// A PJRT_Api, which lives for ever.
const void* api();

}  // namespace tenon::pjrt
