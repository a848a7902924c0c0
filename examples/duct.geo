// Millimetres. The patches sit on y = 0, either side of x = 0. The mesh can be coarse: the solver refines it.
SetFactory("OpenCASCADE");
Rectangle(1) = {-100, -70, 0, 200, 70};
Disk(2) = {10, -48, 0, 12};
BooleanDifference(3) = {Surface{1}; Delete;}{Surface{2}; Delete;};
Rectangle(4) = {-60, -78, 0, 120, 8};
Coherence;
Physical Surface("concrete") = {3};
Physical Surface("steel") = {4};
Mesh.MeshSizeMin = 4;
Mesh.MeshSizeMax = 20;
Mesh.MeshSizeFromCurvature = 16;
