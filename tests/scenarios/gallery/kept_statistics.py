from models import batch

# A warm-up leaves large segments in the cache, and small results then settle in each.
warm_up = [batch(25600) for _ in range(8)]
del warm_up
hidden, statistics = [], []
for _ in range(8):
    hidden.append(batch(25088).view(512, 49, 1024))
    statistics.append(hidden[-1].amax(1))  # blamed
del hidden
scores = batch(102400)
