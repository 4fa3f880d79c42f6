import taichi_phys as tp


def build(height=1.0, label=""):
    scene = tp.Scene()
    scene.add(tp.Cloth(tp.grid((1, 1), (2, 2)), position=(0, 0, height), name="sheet"))
    return scene


def metrics(sim):
    return {"z": sim["sheet"].positions[:, 2].mean()}
