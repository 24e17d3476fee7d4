"""Sets the engine's bodies and joints beside Box2D's, to name the first that differs."""

from shmvec.oracle import assert_same


def bodies_and_joints(env):
    """Box2D's, by name, in the engine's order."""
    if hasattr(env, "hull"):
        hull, joints = {"hull": env.hull}, env.joints
    else:
        hull, joints = {"lander": env.lander}, [leg.joint for leg in env.legs]
    return hull | {f"legs[{i}]": leg for i, leg in enumerate(env.legs)}, joints


def box2d_figure(env):
    """Yields each of the engine's fields with a description and Box2D's value."""
    bodies, joints = bodies_and_joints(env)
    for b, (name, body) in enumerate(bodies.items()):
        center, velocity = body.worldCenter, body.linearVelocity
        for member, value in {
            "contact_count": len(body.contacts),
            "velocity.x": velocity.x,
            "velocity.y": velocity.y,
            "spin": body.angularVelocity,
            "center.x": center.x,
            "center.y": center.y,
            "angle": body.angle,
            "awake": body.awake,
        }.items():
            yield f"bodies[{b}].{member}", f"body {name}: {member}", value
    for j, joint in enumerate(joints):
        impulse = joint.GetReactionForce(1.0)
        for member, value in {
            "impulse.x": impulse.x,
            "impulse.y": impulse.y,
            "limit_impulse": joint.GetReactionTorque(1.0),
            "motor_impulse": joint.GetMotorTorque(1.0),
        }.items():
            yield f"joints[{j}].{member}", f"joint {j}: {member}", value


def same_figures(envs, oracle):
    """An `inspect` callback for `compare`, which adds the step to the message."""
    for index, (ours, env) in enumerate(zip(envs.get_attr("_figure"), oracle.envs, strict=True)):
        for field, description, theirs in box2d_figure(env.unwrapped):
            if ours[field] != theirs:  # the sign of a zero impulse means nothing
                assert_same(ours[field], theirs, f"env [{index}], {description}")
