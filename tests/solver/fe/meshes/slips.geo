// The kerb in two layers, with the slips that people make. For example:
//   gmsh -2 slips.geo -setnumber slip 1 -format msh22 -o both_22.msh
// Slip 0 is save_all (with -save_all), 1 both, 2 no_group (also with -bin), 3 seam, and 4 solid (with -3).
DefineConstant[slip = 0];
Mesh.MeshSizeMin = 200;
Point(1) = {-80, 0, 0}; Point(2) = {80, 0, 0}; Point(3) = {80, -20, 0};
Point(4) = {-80, -20, 0}; Point(5) = {-80, -50, 0}; Point(6) = {80, -50, 0};
Line(1) = {1, 2}; Line(2) = {2, 3}; Line(3) = {3, 4}; Line(4) = {4, 1};
Line(6) = {3, 6}; Line(7) = {6, 5}; Line(8) = {5, 4};
If (slip == 3) Line(5) = {4, 3}; Transfinite Curve{3, 5} = 3; EndIf
Curve Loop(1) = {1, 2, 3, 4}; Plane Surface(1) = {1};
Curve Loop(2) = {slip == 3 ? 5 : -3, 6, 7, 8}; Plane Surface(2) = {2};
If (slip == 2) Physical Surface("concrete") = {1};
ElseIf (slip == 4) Extrude {0, 0, 50} {Surface{1};} Physical Volume("concrete") = {1};
Else Physical Surface("concrete") = {1, 2};
EndIf
If (slip == 1) Physical Surface("damaged") = {1}; EndIf
