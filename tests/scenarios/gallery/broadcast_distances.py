from models import batch

points = batch(4096, 256)
gaps = points[:, None] - points[None]  # blamed, fix: gaps = points[:64, None] - points[None]
