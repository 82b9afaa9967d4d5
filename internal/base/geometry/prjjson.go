package geometry

type object = map[string]any

func epsg(code int) object { return object{"authority": "EPSG", "code": code} }

func axes(subtype, unit string, each ...[3]string) object {
	var list []object
	for _, a := range each {
		list = append(list, object{"name": a[0], "abbreviation": a[1], "direction": a[2], "unit": unit})
	}
	return object{"subtype": subtype, "axis": list}
}

// PROJJSON returns the definition of a reference system, to be encoded as JSON, or nil if Atlas has none.
func PROJJSON(srid int) map[string]any {
	s, ok := systems[srid]
	if !ok {
		return nil
	}
	geographic := object{
		"type": "GeographicCRS", "name": s.name, "id": epsg(s.srid),
		"datum": object{
			"type": "GeodeticReferenceFrame", "name": s.frame,
			"ellipsoid": object{"name": s.ellipsoid, "semi_major_axis": 6378137, "inverse_flattening": s.flattening},
		},
		"coordinate_system": axes("ellipsoidal", "degree", [3]string{"Geodetic latitude", "Lat", "north"}, [3]string{"Geodetic longitude", "Lon", "east"}),
	}
	if s.projection == "" {
		return geographic
	}
	parameter := func(name string, code int, value float64, unit string) object {
		return object{"name": name, "value": value, "unit": unit, "id": epsg(code)}
	}
	method, parameters := object{"name": "Popular Visualisation Pseudo Mercator", "id": epsg(1024)}, []object{
		parameter("Latitude of natural origin", 8801, 0, "degree"), parameter("Longitude of natural origin", 8802, s.meridian, "degree"),
		parameter("False easting", 8806, s.easting, "metre"), parameter("False northing", 8807, s.northing, "metre"),
	}
	if srid != webMercator {
		method = object{"name": "Transverse Mercator", "id": epsg(9807)}
		parameters = append(parameters, parameter("Scale factor at natural origin", 8805, s.scale, "unity"))
	}
	return object{
		"type": "ProjectedCRS", "name": s.name + " / " + s.projection, "id": epsg(srid), "base_crs": geographic,
		"conversion":        object{"name": s.projection, "method": method, "parameters": parameters},
		"coordinate_system": axes("Cartesian", "metre", [3]string{"Easting", "E", "east"}, [3]string{"Northing", "N", "north"}),
	}
}
