#pragma once

namespace mri {

/// The anatomical plane nearest to a stack's slices. It fixes which way a prepared slice faces:
///
///   plane     columns run towards   rows run towards   slices run towards
///   axial     the patient's left    the back           the head
///   coronal   the patient's left    the feet           the back
///   sagittal  the back              the feet           the patient's right
///
/// A stack without geometry is `unknown`, and stays as stored.
enum class Plane { unknown, axial, coronal, sagittal };

}  // namespace mri
