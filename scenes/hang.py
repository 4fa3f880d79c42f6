"""A square of cloth, held level by two corners, is let go and swings."""

import taichi_phys as tp


def build(points: int = 64, fabric: str = "cotton") -> tp.Scene:
    scene = tp.Scene()
    scene.add(tp.Ground())
    sheet = tp.grid(size=(1, 1), points=(points, points))
    corners = [points - 1, points * points - 1]
    scene.add(
        tp.Cloth(sheet, fabric=tp.fabrics.named(fabric), pins=corners, position=(0, 0, 1.25), name="sheet")
    )
    return scene
