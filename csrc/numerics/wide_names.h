/* The names that a source's second, 512-bit build goes by. CMake includes this ahead of it.
 *
 * Wide lanes lose where they would be half empty. So the AVX-512 library has the AVX2 objects too,
 * which are called first and pass on whatever is large enough: see wide_twins.h. A name that is
 * missing here fails the link as a duplicate. */
#ifndef SHMVEC_NUMERICS_WIDE_NAMES_H
#define SHMVEC_NUMERICS_WIDE_NAMES_H

#define WIDE_LANES 1

#define shmvec_export_acrobot wide_acrobot
#define shmvec_export_mountain_car_continuous wide_mountain_car_continuous
#define shmvec_export_pendulum wide_pendulum

#define bundle_cos wide_bundle_cos
#define bundle_modulo wide_bundle_modulo
#define bundle_sin wide_bundle_sin
#define bundle_sincos wide_bundle_sincos
#define bundle_sincos_rough wide_bundle_sincos_rough
#define bundle_sincos_small wide_bundle_sincos_small
#define bundle_square wide_bundle_square
#define bundle_square_numbers wide_bundle_square_numbers
#define bundle_unwind wide_bundle_unwind
#define draft_cos wide_draft_cos
#define draft_sincos wide_draft_sincos
#define draft_square wide_draft_square
#define step_in_groups wide_step_in_groups

#define f32_sincos_trusted_range wide_f32_sincos_trusted_range
#define f32x_sincos_by_libm wide_f32x_sincos_by_libm
#define phys_form_batch wide_phys_form_batch
#define phys_load_velocities wide_phys_load_velocities
#define phys_solve_positions wide_phys_solve_positions
#define phys_solve_velocities wide_phys_solve_velocities
#define phys_sort_by_likeness wide_phys_sort_by_likeness
#define phys_store_velocities wide_phys_store_velocities
#define phys_update_poses wide_phys_update_poses

#endif
